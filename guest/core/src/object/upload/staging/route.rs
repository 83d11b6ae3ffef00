//! Choosing the endpoint that an upload goes through.
//!
//! A private link or a firewall may let only an account's dfs endpoint through. Retries would
//! take minutes to show that, so a connection's first ADLS put asks briefly.

use super::{Staging, blocks::Blocks, dfs::Dfs};
use crate::{
    client::lacks_permission,
    error::{Cause, Code, Error, Kind, Result},
    object::upload::Put,
    rest::{Api, Request},
};
use azconn_wit::Service;
use futures_util::future::{Either, pending, select};
use std::{pin::pin, time::Duration};

/// How long the blob endpoint may be silent before dfs is asked, and again after dfs has answered.
const HEAD_START: Duration = Duration::from_secs(2);
/// The blob endpoint may only have had a bad moment, so it is tried again after this long.
const DFS_SPELL: Duration = Duration::from_secs(5 * 60);

/// What a connection has learnt about writing ADLS files.
#[derive(Clone, Copy, Default)]
pub enum Route {
    #[default]
    Unknown,
    Blob,
    DfsUntil(Duration),
}

pub async fn first_choice(put: &Put) -> Result<Box<dyn Staging<'_> + '_>> {
    let api = match put.objects.route.get() {
        _ if !may_use_dfs(put) => Api::Blob,
        Route::Blob => Api::Blob,
        Route::DfsUntil(end) if put.client().now() < end => Api::Dfs,
        _ => find_endpoint(put).await?,
    };
    Ok(if api == Api::Dfs { Box::new(Dfs { put, refusal: None }) } else { Box::new(Blocks::new(put)) })
}

/// Turns to dfs if the blob endpoint's refusal may be about that endpoint, rather than about the object.
pub fn after_refusal(put: &Put, error: Error) -> Result<Box<dyn Staging<'_> + '_>> {
    let is_about_the_endpoint = match (error.cause, error.code()) {
        (Cause::OutcomeUnknown | Cause::AlreadyExists, _) => false,
        (_, Code::AuthorizationFailure | Code::BlobApiNotYetSupportedForHierarchicalNamespaceAccounts) => {
            true
        }
        // A SAS that may not write here might create a temporary file there, and be unable to remove it.
        _ if lacks_permission(&error) => put.client().settings.credential.sas().is_none(),
        // Where only a dfs address was given, and no blob address follows from it, dfs got this request.
        (Cause::Refused, _) if error.status == Some(400) => has_one_address(put),
        // A proxy's refusal has no code.
        _ => error.code.is_none() && matches!(error.status, Some(403 | 405 | 501)),
    };
    if !may_use_dfs(put) || !is_about_the_endpoint {
        return Err(error);
    }
    Ok(Box::new(Dfs { put, refusal: Some(error) }))
}

/// Spares the next puts the search, now that dfs has taken a write.
pub fn keep_to_dfs(put: &Put) {
    let (client, route) = (put.client(), &put.objects.route);
    match route.get() {
        Route::DfsUntil(end) if client.now() < end => return,
        Route::DfsUntil(_) => {}
        _ => {
            let message = "the blob endpoint takes no writes from here, so ADLS files go through dfs and a rename, \
                           which raises BlobRenamed in place of BlobCreated";
            client.events.notice(Error::new(Kind::Write, Cause::Unavailable, message));
        }
    }
    route.set(Route::DfsUntil(client.now() + DFS_SPELL));
}

fn may_use_dfs(put: &Put) -> bool {
    put.location.service == Service::Adls
        && put.properties.headers.is_empty()
        && put.client().settings.endpoint(Api::Dfs).is_ok()
}

fn has_one_address(put: &Put) -> bool {
    let address = |api| put.client().settings.endpoint(api).ok().map(ToString::to_string);
    address(Api::Blob) == address(Api::Dfs)
}

async fn find_endpoint(put: &Put) -> Result<Api> {
    let client = put.client();
    let outrun = async {
        client.sleep(HEAD_START).await;
        match ask(put, Api::Dfs, 0).await {
            Ok(()) => client.sleep(HEAD_START).await,
            Err(_) => pending().await,
        }
    };
    let has_answered = match select(pin!(ask(put, Api::Blob, 0)), pin!(outrun)).await {
        Either::Left((answer, _)) => answer.is_ok(),
        Either::Right(_) => return Ok(Api::Dfs),
    };
    if !has_answered {
        // The whole account may be out of reach for a while. Wait for dfs, and then ask once more.
        let dfs = ask(put, Api::Dfs, u32::MAX).await;
        if !matches!(client.within(HEAD_START, ask(put, Api::Blob, 1)).await, Some(Ok(()))) {
            return dfs.map(|()| Api::Dfs);
        }
    }
    put.objects.route.set(Route::Blob);
    Ok(Api::Blob)
}

/// Succeeds if the endpoint answers, even with a refusal. A gateway that cannot reach it does not count.
async fn ask(put: &Put, api: Api, max_retries: u32) -> Result<()> {
    let request = Request { max_retries, ..put.location.request(api, "HEAD", Kind::Write) };
    match put.client().send(&request).await.map_err(Error::from) {
        Err(error) if error.code.is_none() && error.status.is_none_or(|status| status >= 500) => Err(error),
        _ => Ok(()),
    }
}
