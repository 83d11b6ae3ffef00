//! Standard input, as the host's way to end a `turn` early. WASI 0.2 has no other.

use super::reactor::Readiness;
use std::{future::poll_fn, task::ready};
use wasip2::{cli::stdin, io::streams::InputStream};

/// What the host wrote does not matter, only that it is all taken.
const MAX_READ: u64 = 4096;

thread_local! {
    /// The pollable comes first, as it must be dropped first.
    static INPUT: (Readiness, InputStream) = {
        let stream = stdin::get_stdin();
        (Readiness::new(stream.subscribe()), stream)
    };
}

/// Ends when the host has written something, or has closed the stream.
pub async fn input_arrives() {
    poll_fn(|cx| {
        INPUT.with(|(readable, stream)| {
            ready!(readable.poll(cx));
            let _ = stream.skip(MAX_READ);
            ().into()
        })
    })
    .await;
}
