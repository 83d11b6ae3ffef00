//! The tour without files: the object travels as bytes, and messages come through a reader.

use crate::{Result, config, connect, read_body};
use azconn_wit::{Cause, Config, Error, GetObjectOptions, Payload, PutOptions, ReadOptions, SendOptions};
use wasip2::http::types::IncomingRequest;

const NAME: &str = "azconn-tour";

pub fn run(request: &IncomingRequest) -> Result<String> {
    let mut content = Vec::new();
    read_body(request, |chunk| {
        content.extend_from_slice(chunk);
        Ok(())
    })?;
    let connection = connect(&Config { delete_objects_when_finished: Some(true), ..config(NAME) })?;
    let mut report = Vec::new();

    connection.create_container(NAME)?;
    let payload = Payload::bytes(content);
    connection.put_object(&PutOptions { name: Some("object".into()), ..Default::default() }, &payload)?;
    let copy = connection.get_object(&GetObjectOptions { name: "object".into(), ..Default::default() })?;
    if copy.bytes != payload.bytes {
        return Err("the copy differs".into());
    }
    report.push(format!("copied {} bytes", copy.object.size));

    connection.create_queue(NAME)?;
    let orders: Vec<_> = (0..40).map(|number| Payload::text(format!("order {number}"))).collect();
    if let Some(error) = connection.put_messages(NAME, &orders, &SendOptions::default())?.error {
        return Err(error.into());
    }
    let reader = connection.open_queue(NAME, &ReadOptions::default())?;
    loop {
        let batch = reader.next(32, 1000)?;
        // Handle the messages first. Whatever is not acknowledged comes again.
        for message in &batch.messages {
            println!("{}", String::from_utf8_lossy(message.body()));
        }
        reader.ack(&batch.messages.into_iter().map(|message| message.id).collect::<Vec<_>>())?;
        if batch.done {
            break;
        }
    }
    report.push(format!("drained {} messages", reader.close()?.summary.deleted));

    report.push(
        match connection.get_object(&GetObjectOptions { name: "missing".into(), ..Default::default() }) {
            Err(Error { cause: Cause::NotFound, code, .. }) => {
                format!("not found: {}", code.unwrap_or_default())
            }
            other => format!("found {}", other?.object.name),
        },
    );

    report.push(format!("cleaned up {} object", connection.disconnect()?.deleted_objects));
    Ok(report.join("\n"))
}
