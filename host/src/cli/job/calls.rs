//! Reading a step as a call on a connection. Its fields are the function's parameters, with records spread out.

use crate::address;
use azconn::{
    Call, Connection, CopyOptions, DeleteOptions, Error, FolderOptions, GetObjectOptions, ListOptions,
    ObjectAddress, Payload, PutOptions, Result, settings::Fields,
};

type Read = fn(&mut Step) -> Result<Call>;

/// Each action, and how its call is read.
pub const CALLS: &[(&str, Read)] = &[
    ("check", |_| Ok(Call::Check)),
    ("set-token", |step| Ok(Call::SetToken(step.fields.required("token")?))),
    ("set-source", |step| Ok(Call::SetSource(step.fields.record()?))),
    ("locate", |step| Ok(Call::Locate(step.url.take().map_or_else(|| step.fields.required("url"), Ok)?))),
    ("get-messages", |step| Ok(Call::GetMessages((step.queue()?, step.fields.record()?)))),
    ("peek-messages", |step| Ok(Call::PeekMessages((step.queue()?, step.fields.record()?)))),
    ("put-message", |step| {
        Ok(Call::PutMessage((step.queue()?, step.fields.record()?, step.fields.record()?)))
    }),
    ("put-messages", |step| {
        Ok(Call::PutMessages((step.queue()?, step.fields.required("payloads")?, step.fields.record()?)))
    }),
    ("update-message", |step| {
        let (queue, (id, receipt)) = (step.queue()?, step.held()?);
        Ok(Call::UpdateMessage((queue, id, receipt, step.fields.record()?, step.fields.record()?)))
    }),
    ("delete-message", |step| {
        let (queue, (id, receipt)) = (step.queue()?, step.held()?);
        Ok(Call::DeleteMessage((queue, id, receipt)))
    }),
    ("drain-queue", |step| {
        Ok(Call::DrainQueue((step.queue()?, step.fields.record()?, step.fields.record()?)))
    }),
    ("start-drain", |step| {
        Ok(Call::StartDrain((step.queue()?, step.fields.record()?, step.fields.record()?)))
    }),
    ("open-queue", |step| Ok(Call::OpenQueue((step.queue()?, step.fields.record()?)))),
    ("restore-queue", |step| Ok(Call::RestoreQueue((step.queue()?, step.fields.record()?)))),
    ("start-restore", |step| Ok(Call::StartRestore((step.queue()?, step.fields.record()?)))),
    ("stat-queue", |step| Ok(Call::StatQueue(step.queue()?))),
    ("create-queue", |step| Ok(Call::CreateQueue(step.queue()?))),
    ("delete-queue", |step| Ok(Call::DeleteQueue(step.queue()?))),
    ("clear-queue", |step| Ok(Call::ClearQueue(step.queue()?))),
    ("count-messages", |step| Ok(Call::CountMessages(step.queue()?))),
    ("list-queues", |step| {
        step.account()?;
        Ok(Call::ListQueues((step.fields.optional("search")?, step.fields.optional("marker")?)))
    }),
    ("put-object", |step| Ok(Call::PutObject(step.put()?))),
    ("get-object", |step| Ok(Call::GetObject(step.get()?))),
    ("start-put", |step| Ok(Call::StartPut(step.put()?))),
    ("start-get", |step| Ok(Call::StartGet(step.get()?))),
    ("open-upload", |step| Ok(Call::OpenUpload(step.put_options()?))),
    ("open-download", |step| Ok(Call::OpenDownload(step.get()?))),
    ("stat-object", |step| Ok(Call::StatObject(step.object()?))),
    ("delete-object", |step| Ok(Call::DeleteObject(step.object()?))),
    ("list-objects", |step| {
        Ok(Call::ListObjects(ListOptions { url: step.url.take(), ..step.fields.record()? }))
    }),
    ("put-folder", |step| Ok(Call::PutFolder(step.folder()?))),
    ("get-folder", |step| Ok(Call::GetFolder(step.folder()?))),
    ("start-put-folder", |step| Ok(Call::StartPutFolder(step.folder()?))),
    ("start-get-folder", |step| Ok(Call::StartGetFolder(step.folder()?))),
    ("list-level", |step| Ok(Call::ListLevel(ListOptions { url: step.url.take(), ..step.fields.record()? }))),
    ("set-object", |step| Ok(Call::SetObject((step.object()?, step.fields.record()?)))),
    ("link-object", |step| Ok(Call::LinkObject((step.object()?, step.fields.record()?)))),
    ("copy-object", |step| Ok(Call::CopyObject(step.copy()?))),
    ("start-copy", |step| Ok(Call::StartCopy(step.copy()?))),
    ("copy-folder", |step| Ok(Call::CopyFolder(step.copy()?))),
    ("start-copy-folder", |step| Ok(Call::StartCopyFolder(step.copy()?))),
    ("delete-folder", |step| Ok(Call::DeleteFolder(step.delete()?))),
    ("start-delete-folder", |step| Ok(Call::StartDeleteFolder(step.delete()?))),
    ("create-container", |step| Ok(Call::CreateContainer(step.container()?))),
    ("delete-container", |step| Ok(Call::DeleteContainer(step.container()?))),
    ("list-containers", |step| {
        step.account()?;
        Ok(Call::ListContainers(step.fields.optional("marker")?))
    }),
];

/// A step whose `url` has been taken out, since that may choose its connection.
pub struct Step<'a> {
    pub fields: &'a mut Fields,
    pub url: Option<String>,
    pub connection: &'a Connection,
}

impl Step<'_> {
    /// Fails if the step has a field that the call does not take.
    pub fn read(mut self, read: Read) -> Result<Call> {
        let call = read(&mut self)?;
        if self.url.is_some() {
            return Err(Error::invalid("this action takes no url; remove it"));
        }
        self.fields.finish()?;
        Ok(call)
    }

    fn queue(&mut self) -> Result<String> {
        self.name("queue", address::queue_at)
    }

    fn container(&mut self) -> Result<String> {
        self.name("container", address::container_at)
    }

    fn name(
        &mut self,
        field: &'static str,
        locate: fn(&Connection, &str) -> Result<String>,
    ) -> Result<String> {
        let Some(url) = self.url.take() else { return self.fields.required(field) };
        if self.fields.optional::<String>(field)?.is_some() {
            return Err(Error::invalid(format!("{field} and url are both given; remove one")));
        }
        locate(self.connection, &url)
    }

    fn account(&mut self) -> Result<()> {
        self.url.take().map_or(Ok(()), |url| address::account(self.connection, &url))
    }

    fn held(&mut self) -> Result<(String, String)> {
        Ok((self.fields.required("id")?, self.fields.required("pop_receipt")?))
    }

    fn object(&mut self) -> Result<ObjectAddress> {
        Ok(ObjectAddress { url: self.url.take(), ..self.fields.record()? })
    }

    fn get(&mut self) -> Result<GetObjectOptions> {
        Ok(GetObjectOptions { url: self.url.take(), ..self.fields.record()? })
    }

    fn folder(&mut self) -> Result<FolderOptions> {
        Ok(FolderOptions { url: self.url.take(), ..self.fields.record()? })
    }

    fn copy(&mut self) -> Result<CopyOptions> {
        Ok(CopyOptions { url: self.url.take(), ..self.fields.record()? })
    }

    fn delete(&mut self) -> Result<DeleteOptions> {
        Ok(DeleteOptions { url: self.url.take(), ..self.fields.record()? })
    }

    fn put_options(&mut self) -> Result<PutOptions> {
        Ok(PutOptions { url: self.url.take(), ..self.fields.record()? })
    }

    fn put(&mut self) -> Result<(PutOptions, Payload)> {
        Ok((self.put_options()?, self.fields.record()?))
    }
}
