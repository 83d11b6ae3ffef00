//! The control endpoint. Its link is never shaped, and its requests are not counted.
//!
//! | Request | Effect |
//! |---|---|
//! | `/reset?delay_ms=&bytes_per_second=&throttle=` | Forgets all data and counts, and sets the link |
//! | `/messages?queue=&count=&base64` | Fills a queue; a message is its number in 12 digits, then this request's body |
//! | `/object?path=&size=&md5` | Makes `CONTAINER/NAME` hold the pattern, with a whole-blob MD5 if asked |
//! | `/tree?mtime=&md5` | As `/object`, for each line `SIZE PATH` of the body, with that modification time |
//! | `/inspect-tree` | How many objects hold the pattern, and their bytes |
//! | `/listing?container=&count=` | Makes a container list that many generated objects |
//! | `/stats` | The counts, and the processor time used so far |
//! | `/queue?name=` | How many messages are left, how many were deleted, and the sum of the CRC-32s of those put |
//! | `/inspect?path=` | An object's size, whether it has an MD5, and whether it holds the pattern or zeros |

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use crate::http::{BAD_REQUEST, Outcome, Reply, Request};
use crate::service::{Counts, Link, Service};

pub fn answer(service: &mut Service, request: &Request, body: &[u8], reply: &mut Reply) -> Outcome {
    let text = |name| request.decoded(name).ok_or(BAD_REQUEST);
    let number = |name| request.number::<u64>(name).ok_or(BAD_REQUEST);
    let rate = |name| request.number::<f64>(name).filter(|rate| *rate > 0.0);
    let flag = |name| request.query(name).is_some();
    let Service { clock, link, counts, queues, blobs } = service;
    match request.path {
        "/reset" => {
            let round_trip = Duration::from_millis(number("delay_ms").unwrap_or(0));
            *link = Link { round_trip, bytes_per_second: rate("bytes_per_second") };
            *counts = Counts::default();
            queues.reset(*clock, rate("throttle"));
            blobs.reset();
        }
        "/messages" => queues.fill(*clock, &text("queue")?, number("count")? as u32, body, flag("base64")),
        "/object" => blobs.generate(*clock, &text("path")?, number("size")?, flag("md5")),
        "/tree" => {
            blobs.generate_tree(*clock, &String::from_utf8_lossy(body), &text("mtime")?, flag("md5"))?
        }
        "/inspect-tree" => reply.body.extend(blobs.inspect_tree().bytes()),
        "/listing" => blobs.generate_listing(&text("container")?, number("count")?),
        "/queue" => reply.body.extend(queues.inspect(&text("name")?)?.bytes()),
        "/inspect" => reply.body.extend(blobs.inspect(&text("path")?)?.bytes()),
        "/stats" => {
            let Counts { connections, requests, refused, checksummed_bytes, last_request_ms } = counts;
            let used = clock_gettime(ClockId::ThreadCPUTime);
            let (cpu, objects) = (used.tv_sec as f64 + used.tv_nsec as f64 / 1e9, blobs.count());
            let stats = format!(
                r#"{{"cpu":{cpu},"connections":{connections},"requests":{requests},"refused":{refused},
                "checksummed_bytes":{checksummed_bytes},"last_request_ms":{last_request_ms},
                "objects":{objects},"objects_deleted":{}}}"#,
                blobs.deleted
            );
            reply.body.extend(stats.bytes());
        }
        _ => return Err(BAD_REQUEST),
    }
    Ok(())
}
