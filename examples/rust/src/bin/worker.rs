//! An async worker: eight handlers at once, until the queue is empty.
//!
//! Usage: worker QUEUE, with credentials in Azure's usual variables. A message that is not a number fails.

use azconn::{ConsumeOptions, Host, Message, ReadOptions, Sandbox, Settings};
use std::{error::Error, num::ParseIntError};

fn main() -> Result<(), Box<dyn Error>> {
    let queue = std::env::args().nth(1).ok_or("name a queue")?;
    tokio::runtime::Runtime::new()?.block_on(async {
        let settings = Settings::default().complete(None)?;
        let connection = Host::new()?.connect_async(&settings, &Sandbox::default()).await?;
        let options = ConsumeOptions { handlers: Some(8), ..Default::default() };
        let summary = connection.consume(&queue, &ReadOptions::default(), &options, handle).await?;
        println!("{} handled, {} failed", summary.deleted, summary.failed);
        connection.disconnect().await?;
        Ok(())
    })
}

async fn handle(message: Message) -> Result<(), ParseIntError> {
    let order: u64 = message.text.unwrap_or_default().parse()?;
    println!("order {order}");
    Ok(())
}
