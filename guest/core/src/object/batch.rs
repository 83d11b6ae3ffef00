//! Blob Batch: up to 256 deletes in one request.

use super::{Container, blob};
use crate::{
    effects::Outgoing,
    error::{Kind, Result},
    rest::{Reply, Request, garbled},
};
use memchr::memmem;

pub(super) const MAX_PARTS: usize = 256;

/// Each part is already authorised.
pub(super) fn request(container: &Container, parts: &[Outgoing], random: u64) -> Request {
    let boundary = format!("batch_{random:016x}");
    let mut body = Vec::new();
    for (id, part) in parts.iter().enumerate() {
        let head = "Content-Type: application/http\r\nContent-Transfer-Encoding: binary";
        body.extend(
            format!(
                "--{boundary}\r\n{head}\r\nContent-ID: {id}\r\n\r\n{} {} HTTP/1.1\r\n",
                part.method, part.path_and_query
            )
            .bytes(),
        );
        for (name, value) in &part.headers {
            // The service's parser of parts is known to mind letter case, so spell these as the SDKs do.
            let name = ["Authorization", "If-Match"]
                .into_iter()
                .find(|usual| usual.eq_ignore_ascii_case(name))
                .unwrap_or(name);
            body.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
        }
        body.extend(b"Content-Length: 0\r\n\r\n");
    }
    body.extend(format!("--{boundary}--\r\n").bytes());
    let request = blob::container(container, "POST", Kind::Delete).query("comp", "batch").expect(&[202]);
    request.header("content-type", format!("multipart/mixed; boundary={boundary}")).body(body.into())
}

/// The status of each of `count` parts, where the reply has one.
pub fn parse_statuses(reply: &Reply, count: usize) -> Result<Vec<Option<u16>>> {
    let boundary = reply
        .required("content-type")?
        .split_once("boundary=")
        .ok_or_else(|| garbled("it names no boundary"))?
        .1;
    let delimiter = format!("--{}", boundary.split(';').next().unwrap_or_default().trim_matches('"'));
    let mut statuses = vec![None; count];
    let starts: Vec<usize> = memmem::find_iter(&reply.body, &delimiter).collect();
    for bounds in starts.windows(2) {
        if let Some((id, status)) =
            parse_part(reply.body[bounds[0] + delimiter.len()..bounds[1]].trim_ascii_start())
            && let Some(slot) = statuses.get_mut(id)
        {
            *slot = Some(status);
        }
    }
    Ok(statuses)
}

fn parse_part(part: &[u8]) -> Option<(usize, u16)> {
    let (mut outer, mut inner) = ([httparse::EMPTY_HEADER; 16], [httparse::EMPTY_HEADER; 64]);
    let httparse::Status::Complete((length, headers)) = httparse::parse_headers(part, &mut outer).ok()?
    else {
        return None;
    };
    let id = headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-id"))?;
    let mut response = httparse::Response::new(&mut inner);
    // The blank line after the headers may belong to the boundary, so a partial parse is enough.
    response.parse(&part[length..]).ok()?;
    Some((str::from_utf8(id.value).ok()?.trim().parse().ok()?, response.code?))
}
