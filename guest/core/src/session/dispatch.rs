//! Which flow serves which call.

use super::{answers, check::check, connection::Connection};
use crate::{
    object::{Download, FolderTransfer, Transfer, Upload},
    queue::{self, Drain, Reader, Restore},
};
use azconn_wit::{Answer, Call, CopyOptions, Result};
use futures_util::future::LocalBoxFuture;
use std::time::Duration;

impl Connection {
    /// Boxed, because the future is as large as that of the largest flow.
    pub fn call(&self, call: Call) -> LocalBoxFuture<'_, Result<Answer>> {
        Box::pin(self.dispatch(call))
    }

    #[allow(clippy::unit_arg, reason = "a call that returns nothing is converted like the others")]
    async fn dispatch(&self, call: Call) -> Result<Answer> {
        let (resources, events) = (&self.resources, &self.client.events);
        let reader = |handle| resources.get::<Reader>(handle);
        let drain = |handle| resources.get::<Drain>(handle);
        let restore = |handle| resources.get::<Restore>(handle);
        let transfer = |handle| resources.get::<Transfer>(handle);
        let folder = |handle| resources.get::<FolderTransfer>(handle);
        let upload = |handle| resources.get::<Upload>(handle);
        let download = |handle| resources.get::<Download>(handle);
        let copy =
            |options: &CopyOptions| self.objects()?.start_copy(self.origin(options.from_source)?, options);
        let copy_folder = |options: &CopyOptions| {
            self.objects()?.start_copy_folder(self.origin(options.from_source)?, options)
        };
        let milliseconds = |count: u32| Duration::from_millis(count.into());

        Ok(match call {
            Call::GetMessages((queue, options)) => {
                let deletes = options.delete == Some(true);
                answers::dataset(self.queue(&queue)?.get(options).await?, deletes, events)?.into()
            }
            Call::PeekMessages((queue, options)) => {
                answers::dataset(self.queue(&queue)?.peek(&options).await?, false, events)?.into()
            }
            Call::PutMessage((queue, payload, options)) => {
                self.queue(&queue)?.put(payload, &options).await?.into()
            }
            Call::PutMessages((queue, payloads, options)) => {
                answers::sent(self.queue(&queue)?.put_all(payloads, &options).await?).into()
            }
            Call::UpdateMessage((queue, id, receipt, payload, options)) => {
                self.queue(&queue)?.update_message(&id, &receipt, payload, &options).await?.into()
            }
            Call::DeleteMessage((queue, id, receipt)) => {
                self.queue(&queue)?.delete_message(&id, &receipt).await?.into()
            }
            Call::DrainQueue((queue, destination, options)) => {
                let drained = Drain::complete(
                    self.queue_to_drain(&queue, &destination)?,
                    self.objects()?,
                    destination,
                    &options,
                );
                answers::drained(drained.await?, events)?.into()
            }
            Call::StartDrain((queue, destination, options)) => {
                let drain = Drain::start(
                    self.queue_to_drain(&queue, &destination)?,
                    self.objects()?,
                    destination,
                    &options,
                );
                resources.add(drain.await?).into()
            }
            Call::OpenQueue((queue, options)) => {
                resources.add(Reader::open(self.queue(&queue)?, &options)?).into()
            }
            Call::RestoreQueue((queue, options)) => {
                let restore = Restore::start(self.queue(&queue)?, self.objects()?.clone(), options)?;
                answers::restored(restore.complete().await)?.into()
            }
            Call::StartRestore((queue, options)) => {
                resources.add(Restore::start(self.queue(&queue)?, self.objects()?.clone(), options)?).into()
            }
            Call::CreateQueue(queue) => self.queue(&queue)?.create().await?.into(),
            Call::DeleteQueue(queue) => self.queue(&queue)?.delete().await?.into(),
            Call::ClearQueue(queue) => self.queue(&queue)?.clear().await?.into(),
            Call::CountMessages(queue) => self.queue(&queue)?.count().await?.into(),
            Call::StatQueue(queue) => self.queue(&queue)?.stat().await?.into(),
            Call::ListQueues((search, marker)) => queue::list(self.client()?, search, marker).await?.into(),

            Call::PutObject((options, payload)) => {
                self.objects()?.start_put(&options, payload)?.complete().await?.into()
            }
            Call::GetObject(options) => self.objects()?.get(&options).await?.into(),
            Call::StartPut((options, payload)) => {
                resources.add(self.objects()?.start_put(&options, payload)?).into()
            }
            Call::StartGet(options) => resources.add(self.objects()?.start_get(&options)?).into(),
            Call::OpenUpload(options) => resources.add(self.objects()?.open_upload(&options)?).into(),
            Call::OpenDownload(options) => {
                resources.add(self.objects()?.open_download(&options).await?).into()
            }
            Call::PutFolder(options) => self.objects()?.start_put_folder(&options)?.complete().await?.into(),
            Call::GetFolder(options) => self.objects()?.start_get_folder(&options)?.complete().await?.into(),
            Call::StartPutFolder(options) => {
                resources.add(self.objects()?.start_put_folder(&options)?).into()
            }
            Call::StartGetFolder(options) => {
                resources.add(self.objects()?.start_get_folder(&options)?).into()
            }
            Call::StatObject(address) => self.objects()?.stat(&address).await?.into(),
            Call::DeleteObject(address) => self.objects()?.delete(&address).await?.into(),
            Call::ListObjects(options) => self.objects()?.list(&options).await?.into(),
            Call::ListLevel(options) => self.objects()?.list_level(&options).await?.into(),
            Call::SetObject((address, changes)) => self.objects()?.change(&address, &changes).await?.into(),
            Call::LinkObject((address, options)) => self.objects()?.link(&address, &options).await?.into(),
            Call::CopyObject(options) => copy(&options)?.complete().await?.into(),
            Call::StartCopy(options) => resources.add(copy(&options)?).into(),
            Call::CopyFolder(options) => copy_folder(&options)?.complete().await?.into(),
            Call::StartCopyFolder(options) => resources.add(copy_folder(&options)?).into(),
            Call::DeleteFolder(options) => {
                self.objects()?.start_delete_folder(&options)?.complete().await?.into()
            }
            Call::StartDeleteFolder(options) => {
                resources.add(self.objects()?.start_delete_folder(&options)?).into()
            }
            Call::CreateContainer(name) => self.objects()?.create_container(&name).await?.into(),
            Call::DeleteContainer(name) => self.objects()?.delete_container(&name).await?.into(),
            Call::ListContainers(marker) => self.objects()?.list_containers(marker).await?.into(),

            Call::Locate(url) => self.client()?.settings.locate(&url)?.into(),
            Call::Check => check(self.client()?).await?.into(),
            Call::SetToken(token) => self.client()?.set_token(&token)?.into(),
            Call::SetSource(config) => self.set_source(&config).await?.into(),
            Call::Disconnect => self.disconnect().await?.into(),

            Call::ReaderNext((handle, max, wait)) => {
                answers::batch(reader(handle)?.next(max, milliseconds(wait)).await?).into()
            }
            Call::ReaderAck((handle, ids)) => reader(handle)?.ack(&ids).await?.into(),
            Call::ReaderRelease((handle, ids)) => reader(handle)?.release(&ids).await?.into(),
            Call::ReaderFail((handle, ids)) => reader(handle)?.fail(&ids).await?.into(),
            Call::ReaderRenew(handle) => reader(handle)?.renew().await?.into(),
            Call::ReaderClose(handle) => answers::batch(reader(handle)?.close().await).into(),
            Call::DrainAdvance((handle, wait)) => {
                answers::batch(drain(handle)?.advance(milliseconds(wait)).await).into()
            }
            Call::DrainStop(handle) => drain(handle)?.stop().into(),
            Call::RestoreAdvance((handle, wait)) => {
                answers::restored(restore(handle)?.advance(milliseconds(wait)).await)?.into()
            }
            Call::RestoreStop(handle) => restore(handle)?.stop().into(),
            Call::TransferAdvance((handle, wait)) => {
                transfer(handle)?.advance(milliseconds(wait)).await?.into()
            }
            Call::TransferCancel(handle) => transfer(handle)?.cancel().await.into(),
            Call::FolderTransferAdvance((handle, wait)) => {
                folder(handle)?.advance(milliseconds(wait)).await.into()
            }
            Call::FolderTransferCancel(handle) => folder(handle)?.cancel().into(),
            Call::UploadWrite((handle, bytes)) => upload(handle)?.write(bytes).await?.into(),
            Call::UploadFlush(handle) => upload(handle)?.flush().await?.into(),
            Call::UploadFinish(handle) => upload(handle)?.finish().await?.into(),
            Call::UploadCancel(handle) => upload(handle)?.cancel().await.into(),
            Call::DownloadInfo(handle) => download(handle)?.info().into(),
            Call::DownloadRead(handle) => download(handle)?.read().await?.into(),
            Call::DownloadFinish(handle) => download(handle)?.finish().await?.into(),
            Call::Drop(handle) => resources.remove(handle).into(),
        })
    }
}
