//! What each of Azure's error codes means for the caller.

use crate::{error::Cause, rest::Reply};

/// The cause and the advice. `None` means that the server's own words are the best there is.
pub fn for_reply(reply: &Reply, code: &str) -> Option<(Cause, &'static str)> {
    for_code(code).or_else(|| for_status(reply))
}

/// Some proxies answer a wrong password with 401, and Azure never asks for Basic authentication.
pub fn is_from_proxy(reply: &Reply) -> bool {
    reply.status == 407
        || reply.header("www-authenticate").is_some_and(|challenge| challenge.starts_with("Basic"))
}

fn for_code(code: &str) -> Option<(Cause, &'static str)> {
    use Cause::{AlreadyExists, Changed, Corrupt, NotAuthorised, NotFound, Refused, Throttled};
    Some(match code {
        "QueueNotFound" => {
            (NotFound, "the queue does not exist; check its name, or create it (`create-queue`)")
        }
        "ContainerNotFound" | "FilesystemNotFound" => {
            (NotFound, "the container does not exist; check its name, or create it (`create-container`)")
        }
        "MessageNotFound" | "PopReceiptMismatch" => (
            Changed,
            "the message has expired or is gone, or its pop receipt has been replaced; get the message again",
        ),
        "BlobAlreadyExists" | "PathAlreadyExists" => {
            (AlreadyExists, "the object already exists; choose another name, or use `overwrite`")
        }
        "UnauthorizedBlobOverwrite" => (
            AlreadyExists,
            "the object already exists, and these credentials may only create new ones; \
             choose another name, or use a SAS with the permission w",
        ),
        "QueueBeingDeleted" | "ContainerBeingDeleted" | "FilesystemBeingDeleted" => {
            (Refused, "Azure is still deleting one of that name; try again in a minute")
        }
        "InvalidBlockList" => {
            (Changed, "another writer stored the same name during this upload; run it again")
        }
        "ConditionNotMet" => {
            (Changed, "the object changed meanwhile, and was left alone; run again for the new version")
        }
        "Crc64Mismatch" | "Md5Mismatch" => {
            (Corrupt, "the data kept arriving with a wrong checksum; check the network and the proxy")
        }
        "BlobArchived" => (Refused, "the object is in the archive tier; rehydrate it first"),
        "BlobBeingRehydrated" => {
            (Refused, "the object is on its way out of the archive tier; try again in some hours")
        }
        "InvalidBlobOrBlock" | "BlockCountExceedsLimit" => (
            Refused,
            "unfinished uploads have left blocks under this name, which Azure keeps for a week; choose another name",
        ),
        "InvalidBlobType" => (
            Refused,
            "an append or page blob has that name, which a put cannot replace; delete it first (`delete-object`)",
        ),
        "SnapshotsPresent" => {
            (Refused, "the object has snapshots; use `with-snapshots` to delete them with it")
        }
        "LeaseIdMissing" => (
            Refused,
            "another program holds a lease on it; wait for that to end, or break the lease in the portal",
        ),
        "BlobImmutableDueToPolicy" | "BlobImmutableDueToLegalHold" => (
            Refused,
            "a retention policy or a legal hold keeps the object from being changed or deleted; leave it until that ends",
        ),
        "DirectoryIsNotEmpty" | "DirectoryNotEmpty" => {
            (Refused, "it is a directory that is not empty; delete the objects in it first")
        }
        "OperationNotSupportedOnDirectory" => (Refused, "it is a directory; name a file"),
        "PathConflict" | "InvalidSourceOrDestinationResourceType" => {
            (Refused, "a file and a directory would share a name; choose another")
        }
        "EndpointUnsupportedAccountFeatures" => {
            (Refused, "this account's features rule out the Data Lake API; use `service: blob`")
        }
        "AccountRequiresHttps" => (Refused, "the account takes only HTTPS; give https:// endpoints"),
        "AccountIsDisabled" => (Refused, "the account is disabled; check the state of its subscription"),
        "PublicAccessNotPermitted" => {
            (NotAuthorised, "the account allows no anonymous access; give credentials")
        }
        "OperationTimedOut" => (Throttled, BUSY),
        _ => return None,
    })
}

const BUSY: &str = "Azure stayed busy through every retry; try later";

fn for_status(reply: &Reply) -> Option<(Cause, &'static str)> {
    Some(match reply.status {
        _ if is_from_proxy(reply) => {
            (Cause::NotAuthorised, "the proxy wants a user and password; put the right ones in its URL")
        }
        401 | 403 => (Cause::NotAuthorised, "Azure refused the credentials"),
        404 => (Cause::NotFound, "not found; check the name and the endpoint"),
        413 => (Cause::TooLarge, "too large for Azure; send less at once"),
        429 | 503 => (Cause::Throttled, BUSY),
        300..=399 => (
            Cause::Refused,
            "the server redirected the request, and redirects are not followed; check the endpoint, and for a captive portal",
        ),
        ..300 => (
            Cause::Corrupt,
            "the reply is not from Azure Storage; check the endpoint, and for a proxy or captive portal",
        ),
        500.. => (Cause::Unavailable, "the server kept failing; try later"),
        _ => return None,
    })
}
