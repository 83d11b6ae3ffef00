//! The WIT's functions as methods, each written once for its async and its blocking form.

use super::{aio, blocking, lifetime::Resource};
use azconn_wit::*;

/// Defines methods that make one call. `$inner` names the resource, for calls that need its handle.
macro_rules! calls {
    ($type:ident, $inner:pat => $(
        $(#[$doc:meta])*
        fn $name:ident($($argument:ident: $argument_type:ty),*) -> $answer:ty = $call:expr;
    )*) => {
        impl aio::$type {$(
            $(#[$doc])*
            pub async fn $name(&self, $($argument: $argument_type),*) -> Result<$answer> {
                let $inner = &self.0;
                self.0.link.ask($call).await
            }
        )*}

        impl blocking::$type {$(
            $(#[$doc])*
            pub fn $name(&self, $($argument: $argument_type),*) -> Result<$answer> {
                self.0.0.link.wait(self.0.$name($($argument),*))
            }
        )*}
    };
}

/// Defines a connection's methods that open a resource.
macro_rules! openers {
    ($(
        $(#[$doc:meta])*
        fn $name:ident($($argument:ident: $argument_type:ty),*) -> $resource:ident = $call:expr;
    )*) => {
        impl aio::Connection {$(
            $(#[$doc])*
            pub async fn $name(&self, $($argument: $argument_type),*) -> Result<aio::$resource> {
                Resource::open(&self.0, $call).await.map(aio::$resource)
            }
        )*}

        impl blocking::Connection {$(
            $(#[$doc])*
            pub fn $name(&self, $($argument: $argument_type),*) -> Result<blocking::$resource> {
                self.0.0.link.wait(self.0.$name($($argument),*)).map(blocking::$resource)
            }
        )*}
    };
}

calls! { Connection, _ =>
    /// Hides messages and returns them. A call that got any message returns its error inside the dataset.
    fn get_messages(queue: &str, options: &GetOptions) -> Dataset
        = Call::GetMessages((queue.into(), options.clone()));

    /// Shows up to 32 messages and changes nothing. Takes `max`, `encoding` and `charset`.
    fn peek_messages(queue: &str, options: &GetOptions) -> Dataset
        = Call::PeekMessages((queue.into(), options.clone()));

    /// Sends one message.
    fn put_message(queue: &str, payload: &Payload, options: &SendOptions) -> SentMessage
        = Call::PutMessage((queue.into(), payload.clone(), options.clone()));

    /// Checks every payload, then sends them concurrently, in no fixed order.
    fn put_messages(queue: &str, payloads: &[Payload], options: &SendOptions) -> SendSummary
        = Call::PutMessages((queue.into(), payloads.into(), options.clone()));

    /// Sets when a message shows, and its body if the payload has one.
    fn update_message(
        queue: &str, id: &str, pop_receipt: &str, payload: &Payload, options: &UpdateOptions
    ) -> Receipt
        = Call::UpdateMessage((queue.into(), id.into(), pop_receipt.into(), payload.clone(), options.clone()));

    /// Deletes a message, given its newest receipt.
    fn delete_message(queue: &str, id: &str, pop_receipt: &str) -> ()
        = Call::DeleteMessage((queue.into(), id.into(), pop_receipt.into()));

    /// Moves messages to a destination, deleting each once its copy is durable. Fails if any message did,
    /// with the counts in the error. `follow` and `keep` need [`start_drain`](Self::start_drain).
    fn drain_queue(queue: &str, destination: &Destination, options: &ReadOptions) -> QueueSummary
        = Call::DrainQueue((queue.into(), destination.clone(), options.clone()));

    /// Checks archives to their end, and then sends their messages with the text that Azure had stored.
    /// A call that has begun to send returns its error inside the summary.
    fn restore_queue(queue: &str, options: &RestoreOptions) -> RestoreSummary
        = Call::RestoreQueue((queue.into(), options.clone()));

    /// A queue's count, the age of its oldest visible message, and its poison queue's count.
    fn stat_queue(queue: &str) -> QueueStat = Call::StatQueue(queue.into());

    /// Creates a queue. Succeeds if it exists already.
    fn create_queue(queue: &str) -> () = Call::CreateQueue(queue.into());

    /// Deletes a queue and its messages.
    fn delete_queue(queue: &str) -> () = Call::DeleteQueue(queue.into());

    /// Deletes every message of a queue.
    fn clear_queue(queue: &str) -> () = Call::ClearQueue(queue.into());

    /// Counts messages, hidden ones included. The count may be too high, never too low.
    fn count_messages(queue: &str) -> u64 = Call::CountMessages(queue.into());

    /// One page of the queues whose name contains `search`.
    fn list_queues(search: Option<&str>, marker: Option<&str>) -> NamePage
        = Call::ListQueues((search.map(String::from), marker.map(String::from)));

    /// Stores an object whole or not at all, with a CRC-64 on every block.
    fn put_object(options: &PutOptions, payload: &Payload) -> ObjectInfo
        = Call::PutObject((options.clone(), payload.clone()));

    /// Reads one version of an object, checking every range. An overwritten file keeps its owner and mode.
    fn get_object(options: &GetObjectOptions) -> FetchedObject = Call::GetObject(options.clone());

    /// An object's size, version and properties.
    fn stat_object(address: &ObjectAddress) -> ObjectInfo = Call::StatObject(address.clone());

    /// Deletes an object.
    fn delete_object(address: &ObjectAddress) -> () = Call::DeleteObject(address.clone());

    /// One page of a container's objects.
    fn list_objects(options: &ListOptions) -> ObjectPage = Call::ListObjects(options.clone());

    /// Puts each file below a directory. One failure does not stop the rest: the error names the files.
    fn put_folder(options: &FolderOptions) -> FolderSummary = Call::PutFolder(options.clone());

    /// Gets each object below a prefix. No object's name can lead out of the directory.
    fn get_folder(options: &FolderOptions) -> FolderSummary = Call::GetFolder(options.clone());

    /// One page of what lies directly in a folder, with a total for each folder in it.
    fn list_level(options: &ListOptions) -> LevelPage
        = Call::ListLevel(options.clone());

    /// Changes an object's tier, content type or metadata, and keeps the rest.
    fn set_object(address: &ObjectAddress, changes: &ObjectChanges) -> ObjectInfo
        = Call::SetObject((address.clone(), changes.clone()));

    /// A SAS URL for one object, signed by the account key or by a user delegation key.
    fn link_object(address: &ObjectAddress, options: &LinkOptions) -> Link
        = Call::LinkObject((address.clone(), options.clone()));

    /// Has Azure copy one version of an object. The copy appears whole or not at all.
    fn copy_object(options: &CopyOptions) -> ObjectInfo
        = Call::CopyObject(options.clone());

    /// Copies each object below a prefix. One failure does not stop the rest.
    fn copy_folder(options: &CopyOptions) -> FolderSummary
        = Call::CopyFolder(options.clone());

    /// Deletes the objects below a prefix, each only in the version that was listed.
    fn delete_folder(options: &DeleteOptions) -> FolderSummary
        = Call::DeleteFolder(options.clone());

    /// Gives a second account at the same origins. [`Host::connect_with_source`](crate::Host::connect_with_source) allows any.
    fn set_source(config: &Config) -> ()
        = Call::SetSource(config.clone());

    /// Creates a container. Succeeds if it exists already.
    fn create_container(container: &str) -> () = Call::CreateContainer(container.into());

    /// Deletes a container and its objects.
    fn delete_container(container: &str) -> () = Call::DeleteContainer(container.into());

    /// One page of the account's containers.
    fn list_containers(marker: Option<&str>) -> NamePage = Call::ListContainers(marker.map(String::from));

    /// Reads a URL as the portal, Storage Explorer or Event Grid gives it. It must name this connection's
    /// account, and hold no SAS but this connection's. Requests never go to its host.
    fn locate(url: &str) -> Location = Call::Locate(url.into());

    /// Tries the credentials on each endpoint.
    fn check() -> Vec<Probe> = Call::Check;

    /// Replaces the `token` of the configuration.
    fn set_token(token: &str) -> () = Call::SetToken(token.into());

    /// Cleans up, and frees the connection's thread, files and sockets. Objects that could not be deleted
    /// are a `delete` warning. A second call is a `close` warning; other calls are then errors.
    fn disconnect() -> Summary = Call::Disconnect;
}

openers! {
    /// [`restore_queue`](Self::restore_queue) in steps.
    fn start_restore(queue: &str, options: &RestoreOptions) -> Restore
        = Call::StartRestore((queue.into(), options.clone()));

    /// [`drain_queue`](Self::drain_queue) in steps.
    fn start_drain(queue: &str, destination: &Destination, options: &ReadOptions) -> Drain
        = Call::StartDrain((queue.into(), destination.clone(), options.clone()));

    /// Opens a queue for the caller to take and answer messages. [`consume`](Self::consume) does both.
    fn open_queue(queue: &str, options: &ReadOptions) -> Reader
        = Call::OpenQueue((queue.into(), options.clone()));

    /// [`put_object`](Self::put_object) in steps.
    fn start_put(options: &PutOptions, payload: &Payload) -> Transfer
        = Call::StartPut((options.clone(), payload.clone()));

    /// [`get_object`](Self::get_object) to a file, in steps.
    fn start_get(options: &GetObjectOptions) -> Transfer = Call::StartGet(options.clone());

    /// [`put_folder`](Self::put_folder) in steps.
    fn start_put_folder(options: &FolderOptions) -> FolderTransfer = Call::StartPutFolder(options.clone());

    /// [`get_folder`](Self::get_folder) in steps.
    fn start_get_folder(options: &FolderOptions) -> FolderTransfer = Call::StartGetFolder(options.clone());

    /// [`copy_object`](Self::copy_object) in steps.
    fn start_copy(options: &CopyOptions) -> Transfer
        = Call::StartCopy(options.clone());

    /// [`copy_folder`](Self::copy_folder) in steps.
    fn start_copy_folder(options: &CopyOptions) -> FolderTransfer
        = Call::StartCopyFolder(options.clone());

    /// [`delete_folder`](Self::delete_folder) in steps.
    fn start_delete_folder(options: &DeleteOptions) -> FolderTransfer
        = Call::StartDeleteFolder(options.clone());

    /// Begins an object whose size is not yet known.
    fn open_upload(options: &PutOptions) -> Upload = Call::OpenUpload(options.clone());

    /// Begins reading an object in chunks.
    fn open_download(options: &GetObjectOptions) -> Download = Call::OpenDownload(options.clone());
}

calls! { Reader, reader =>
    /// Gives up to `max` messages, or none after `wait_ms`.
    fn next(max: u32, wait_ms: u32) -> Batch = Call::ReaderNext((reader.handle, max, wait_ms));

    /// Deletes messages. Fails with the ids of those that may come again.
    fn ack(ids: &[String]) -> () = Call::ReaderAck((reader.handle, ids.into()));

    /// Makes messages visible again at once.
    fn release(ids: &[String]) -> () = Call::ReaderRelease((reader.handle, ids.into()));

    /// Brings messages back after a growing delay, or moves them to the poison queue.
    fn fail(ids: &[String]) -> () = Call::ReaderFail((reader.handle, ids.into()));

    /// Waits for the renewals that are due, and reports their problems. They happen without it too.
    fn renew() -> () = Call::ReaderRenew(reader.handle);

    /// Releases whatever is still held, and gives the last batch.
    fn close() -> Batch = Call::ReaderClose(reader.handle);
}

calls! { FolderTransfer, transfer =>
    /// Works for about `wait_ms`. Call it until the progress is done.
    fn advance(wait_ms: u32) -> FolderProgress = Call::FolderTransferAdvance((transfer.handle, wait_ms));

    /// Gives up. The files that have arrived stay, and a sync does the rest.
    fn cancel() -> () = Call::FolderTransferCancel(transfer.handle);
}

calls! { Upload, upload =>
    /// Adds bytes. It waits while too many blocks are in flight.
    fn write(bytes: &[u8]) -> () = Call::UploadWrite((upload.handle, bytes.into()));

    /// [`write`](Self::write), with one copy less.
    fn write_owned(bytes: Vec<u8>) -> () = Call::UploadWrite((upload.handle, bytes));

    /// Waits for the blocks in flight.
    fn flush() -> () = Call::UploadFlush(upload.handle);

    /// Stores the object. An upload with no bytes never replaces an object that has some.
    fn finish() -> ObjectInfo = Call::UploadFinish(upload.handle);
}

calls! { Download, download =>
    /// The version that is being read.
    fn info() -> ObjectInfo = Call::DownloadInfo(download.handle);

    /// The next checked bytes, at most 2 MiB, or none at the end.
    fn read() -> Option<Vec<u8>> = Call::DownloadRead(download.handle);

    /// Does the `delete` that was asked for. Call it once your copy is durable.
    fn finish() -> () = Call::DownloadFinish(download.handle);
}

calls! { Restore, restore =>
    /// Works for about `wait_ms`. Call it until the summary is done.
    fn advance(wait_ms: u32) -> RestoreSummary = Call::RestoreAdvance((restore.handle, wait_ms));

    /// Makes [`advance`](Self::advance) finish the messages in flight, say what is left and end.
    fn stop() -> () = Call::RestoreStop(restore.handle);
}
