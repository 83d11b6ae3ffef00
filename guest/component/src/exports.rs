//! The WIT's functions. Each of `connector`'s makes one call on the session, and runs it to its end.

use crate::{
    bindings::exports::azconn::storage::{concurrent, connector as wit},
    wasi::{Wasi, block_on, input_arrives},
};
use azconn_core::{Session, Turn};
use azconn_wit::*;
use std::rc::Rc;

pub struct Connector;

pub struct Connection(Rc<Session>);

/// A reader, drain, transfer, upload or download. It keeps its connection alive.
pub struct Resource {
    connection: Connection,
    handle: Handle,
}

impl wit::Guest for Connector {
    type Connection = Connection;
    type Reader = Resource;
    type Drain = Resource;
    type Restore = Resource;
    type Transfer = Resource;
    type FolderTransfer = Resource;
    type Upload = Resource;
    type Download = Resource;

    fn connect(config: Config) -> Result<wit::Connection> {
        let session = block_on(Session::connect(Rc::new(Wasi::default()), &config))?;
        Ok(wit::Connection::new(Connection(Rc::new(session))))
    }
}

impl concurrent::Guest for Connector {
    fn turn(connection: wit::ConnectionBorrow, calls: Vec<(u32, Call)>) -> Turn {
        block_on(connection.get::<Connection>().0.turn(calls, input_arrives()))
    }
}

impl Connection {
    fn run<T: TryFrom<Answer, Error = Error>>(&self, call: Call) -> Result<T> {
        self.answer(call)?.try_into()
    }

    fn answer(&self, call: Call) -> Result<Answer> {
        block_on(self.0.run(call))
    }

    fn open(&self, call: Call) -> Result<Resource> {
        Ok(Resource { handle: self.run(call)?, connection: Self(self.0.clone()) })
    }
}

impl Resource {
    fn run<T: TryFrom<Answer, Error = Error>>(&self, call: Call) -> Result<T> {
        self.connection.run(call)
    }

    /// For a call that can fail only if its handle is not open, and this one is.
    fn run_infallible<T: TryFrom<Answer, Error = Error> + Default>(&self, call: Call) -> T {
        self.run(call).unwrap_or_default()
    }
}

impl Drop for Resource {
    fn drop(&mut self) {
        self.connection.0.drop_resource(self.handle);
    }
}

impl wit::GuestConnection for Connection {
    fn get_messages(&self, queue: String, options: GetOptions) -> Result<Dataset> {
        self.run(Call::GetMessages((queue, options)))
    }

    fn peek_messages(&self, queue: String, options: GetOptions) -> Result<Dataset> {
        self.run(Call::PeekMessages((queue, options)))
    }

    fn put_message(&self, queue: String, payload: Payload, options: SendOptions) -> Result<SentMessage> {
        self.run(Call::PutMessage((queue, payload, options)))
    }

    fn put_messages(
        &self,
        queue: String,
        payloads: Vec<Payload>,
        options: SendOptions,
    ) -> Result<SendSummary> {
        self.run(Call::PutMessages((queue, payloads, options)))
    }

    fn update_message(
        &self,
        queue: String,
        id: String,
        receipt: String,
        payload: Payload,
        options: UpdateOptions,
    ) -> Result<Receipt> {
        self.run(Call::UpdateMessage((queue, id, receipt, payload, options)))
    }

    fn delete_message(&self, queue: String, id: String, receipt: String) -> Result<()> {
        self.run(Call::DeleteMessage((queue, id, receipt)))
    }

    fn drain_queue(
        &self,
        queue: String,
        destination: Destination,
        options: ReadOptions,
    ) -> Result<QueueSummary> {
        self.run(Call::DrainQueue((queue, destination, options)))
    }

    fn start_drain(
        &self,
        queue: String,
        destination: Destination,
        options: ReadOptions,
    ) -> Result<wit::Drain> {
        self.open(Call::StartDrain((queue, destination, options))).map(wit::Drain::new)
    }

    fn open_queue(&self, queue: String, options: ReadOptions) -> Result<wit::Reader> {
        self.open(Call::OpenQueue((queue, options))).map(wit::Reader::new)
    }

    fn restore_queue(&self, queue: String, options: RestoreOptions) -> Result<RestoreSummary> {
        self.run(Call::RestoreQueue((queue, options)))
    }

    fn start_restore(&self, queue: String, options: RestoreOptions) -> Result<wit::Restore> {
        self.open(Call::StartRestore((queue, options))).map(wit::Restore::new)
    }

    fn create_queue(&self, queue: String) -> Result<()> {
        self.run(Call::CreateQueue(queue))
    }

    fn delete_queue(&self, queue: String) -> Result<()> {
        self.run(Call::DeleteQueue(queue))
    }

    fn clear_queue(&self, queue: String) -> Result<()> {
        self.run(Call::ClearQueue(queue))
    }

    fn count_messages(&self, queue: String) -> Result<u64> {
        self.run(Call::CountMessages(queue))
    }

    fn stat_queue(&self, queue: String) -> Result<QueueStat> {
        self.run(Call::StatQueue(queue))
    }

    fn list_queues(&self, search: Option<String>, marker: Option<String>) -> Result<NamePage> {
        self.run(Call::ListQueues((search, marker)))
    }

    fn put_object(&self, options: PutOptions, payload: Payload) -> Result<ObjectInfo> {
        self.run(Call::PutObject((options, payload)))
    }

    fn get_object(&self, options: GetObjectOptions) -> Result<FetchedObject> {
        self.run(Call::GetObject(options))
    }

    fn start_put(&self, options: PutOptions, payload: Payload) -> Result<wit::Transfer> {
        self.open(Call::StartPut((options, payload))).map(wit::Transfer::new)
    }

    fn start_get(&self, options: GetObjectOptions) -> Result<wit::Transfer> {
        self.open(Call::StartGet(options)).map(wit::Transfer::new)
    }

    fn open_upload(&self, options: PutOptions) -> Result<wit::Upload> {
        self.open(Call::OpenUpload(options)).map(wit::Upload::new)
    }

    fn open_download(&self, options: GetObjectOptions) -> Result<wit::Download> {
        self.open(Call::OpenDownload(options)).map(wit::Download::new)
    }

    fn stat_object(&self, address: ObjectAddress) -> Result<ObjectInfo> {
        self.run(Call::StatObject(address))
    }

    fn delete_object(&self, address: ObjectAddress) -> Result<()> {
        self.run(Call::DeleteObject(address))
    }

    fn list_objects(&self, options: ListOptions) -> Result<ObjectPage> {
        self.run(Call::ListObjects(options))
    }

    fn put_folder(&self, options: FolderOptions) -> Result<FolderSummary> {
        self.run(Call::PutFolder(options))
    }

    fn get_folder(&self, options: FolderOptions) -> Result<FolderSummary> {
        self.run(Call::GetFolder(options))
    }

    fn start_put_folder(&self, options: FolderOptions) -> Result<wit::FolderTransfer> {
        self.open(Call::StartPutFolder(options)).map(wit::FolderTransfer::new)
    }

    fn start_get_folder(&self, options: FolderOptions) -> Result<wit::FolderTransfer> {
        self.open(Call::StartGetFolder(options)).map(wit::FolderTransfer::new)
    }

    fn list_level(&self, options: ListOptions) -> Result<LevelPage> {
        self.run(Call::ListLevel(options))
    }

    fn set_object(&self, address: ObjectAddress, changes: ObjectChanges) -> Result<ObjectInfo> {
        self.run(Call::SetObject((address, changes)))
    }

    fn link_object(&self, address: ObjectAddress, options: LinkOptions) -> Result<Link> {
        self.run(Call::LinkObject((address, options)))
    }

    fn copy_object(&self, options: CopyOptions) -> Result<ObjectInfo> {
        self.run(Call::CopyObject(options))
    }

    fn copy_folder(&self, options: CopyOptions) -> Result<FolderSummary> {
        self.run(Call::CopyFolder(options))
    }

    fn delete_folder(&self, options: DeleteOptions) -> Result<FolderSummary> {
        self.run(Call::DeleteFolder(options))
    }

    fn start_copy(&self, options: CopyOptions) -> Result<wit::Transfer> {
        self.open(Call::StartCopy(options)).map(wit::Transfer::new)
    }

    fn start_copy_folder(&self, options: CopyOptions) -> Result<wit::FolderTransfer> {
        self.open(Call::StartCopyFolder(options)).map(wit::FolderTransfer::new)
    }

    fn start_delete_folder(&self, options: DeleteOptions) -> Result<wit::FolderTransfer> {
        self.open(Call::StartDeleteFolder(options)).map(wit::FolderTransfer::new)
    }

    fn set_source(&self, config: Config) -> Result<()> {
        self.run(Call::SetSource(config))
    }

    fn create_container(&self, container: String) -> Result<()> {
        self.run(Call::CreateContainer(container))
    }

    fn delete_container(&self, container: String) -> Result<()> {
        self.run(Call::DeleteContainer(container))
    }

    fn list_containers(&self, marker: Option<String>) -> Result<NamePage> {
        self.run(Call::ListContainers(marker))
    }

    fn locate(&self, url: String) -> Result<Location> {
        self.run(Call::Locate(url))
    }

    fn events(&self) -> Vec<Event> {
        self.0.events()
    }

    fn check(&self) -> Result<Vec<Probe>> {
        self.run(Call::Check)
    }

    fn set_token(&self, token: String) -> Result<()> {
        self.run(Call::SetToken(token))
    }

    fn disconnect(&self) -> Result<Summary> {
        self.run(Call::Disconnect)
    }
}

impl wit::GuestReader for Resource {
    fn next(&self, max: u32, wait_ms: u32) -> Result<Batch> {
        self.run(Call::ReaderNext((self.handle, max, wait_ms)))
    }

    fn ack(&self, ids: Vec<String>) -> Result<()> {
        self.run(Call::ReaderAck((self.handle, ids)))
    }

    fn release(&self, ids: Vec<String>) -> Result<()> {
        self.run(Call::ReaderRelease((self.handle, ids)))
    }

    fn fail(&self, ids: Vec<String>) -> Result<()> {
        self.run(Call::ReaderFail((self.handle, ids)))
    }

    fn renew(&self) -> Result<()> {
        self.run(Call::ReaderRenew(self.handle))
    }

    fn close(&self) -> Result<Batch> {
        self.run(Call::ReaderClose(self.handle))
    }
}

impl wit::GuestDrain for Resource {
    fn advance(&self, wait_ms: u32) -> Result<Batch> {
        self.run(Call::DrainAdvance((self.handle, wait_ms)))
    }

    fn stop(&self) {
        self.run_infallible(Call::DrainStop(self.handle))
    }
}

impl wit::GuestRestore for Resource {
    fn advance(&self, wait_ms: u32) -> Result<RestoreSummary> {
        self.run(Call::RestoreAdvance((self.handle, wait_ms)))
    }

    fn stop(&self) {
        self.run_infallible(Call::RestoreStop(self.handle))
    }
}

impl wit::GuestTransfer for Resource {
    fn advance(&self, wait_ms: u32) -> Result<Progress> {
        self.run(Call::TransferAdvance((self.handle, wait_ms)))
    }

    fn cancel(&self) {
        self.run_infallible(Call::TransferCancel(self.handle))
    }
}

impl wit::GuestFolderTransfer for Resource {
    fn advance(&self, wait_ms: u32) -> Result<FolderProgress> {
        self.run(Call::FolderTransferAdvance((self.handle, wait_ms)))
    }

    fn cancel(&self) {
        self.run_infallible(Call::FolderTransferCancel(self.handle))
    }
}

impl wit::GuestUpload for Resource {
    fn write(&self, bytes: Vec<u8>) -> Result<()> {
        self.run(Call::UploadWrite((self.handle, bytes)))
    }

    fn flush(&self) -> Result<()> {
        self.run(Call::UploadFlush(self.handle))
    }

    fn finish(&self) -> Result<ObjectInfo> {
        self.run(Call::UploadFinish(self.handle))
    }

    fn cancel(&self) {
        self.run_infallible(Call::UploadCancel(self.handle))
    }
}

impl wit::GuestDownload for Resource {
    fn info(&self) -> ObjectInfo {
        self.run_infallible(Call::DownloadInfo(self.handle))
    }

    fn read(&self) -> Result<Option<Vec<u8>>> {
        self.run(Call::DownloadRead(self.handle))
    }

    fn finish(&self) -> Result<()> {
        self.run(Call::DownloadFinish(self.handle))
    }
}
