//! Trying a connection's credentials, with the least request that they could allow.

use crate::{
    auth::Sas,
    client::{Client, lacks_permission},
    error::{Cause, Code, Error, Kind, Result},
    rest::{Api, Endpoint, Request, Target, encode_path, encode_segment, xml},
};
use azconn_wit::Probe;
use std::rc::Rc;

/// Someone is waiting for the verdict.
const MAX_RETRIES: u32 = 2;

enum Verdict {
    Works,
    /// The credentials were accepted but do not cover the probe, or no probe could suit them.
    Limited(Error),
    Failed(Error),
}

/// One probe for each service that the connection has an endpoint for, and that its SAS covers.
pub(super) async fn check(client: &Rc<Client>) -> Result<Vec<Probe>> {
    let mut probes = Vec::new();
    for (api, endpoint) in services(client) {
        let error = match probe(client, api, endpoint).await {
            Verdict::Works => None,
            Verdict::Limited(error) => Some(azconn_wit::Error::from(error).warning()),
            Verdict::Failed(error) => Some(error.into()),
        };
        probes.push(Probe { service: api.name().to_owned(), endpoint: endpoint.to_string(), error });
    }
    Ok(probes)
}

/// An account may lack one of the services, so one acceptance is enough.
pub(super) async fn verify(client: &Rc<Client>) -> Result<()> {
    let mut first_error = None;
    for (api, endpoint) in services(client) {
        match probe(client, api, endpoint).await {
            Verdict::Works | Verdict::Limited(_) => return Ok(()),
            Verdict::Failed(error) => first_error = first_error.or(Some(error)),
        }
    }
    first_error.map_or(Ok(()), Err)
}

fn services(client: &Client) -> Vec<(Api, &Endpoint)> {
    let settings = &client.settings;
    let configured = [Api::Blob, Api::Queue].map(|api| Some((api, settings.endpoint(api).ok()?)));
    let mut services: Vec<_> = configured.into_iter().flatten().collect();
    // A SAS that covers none of them is tried all the same, for Azure's word on it.
    if let Some(sas) = settings.credential.sas()
        && services.iter().any(|(api, _)| sas.covers(*api))
    {
        services.retain(|(api, _)| sas.covers(*api));
    }
    services
}

async fn probe(client: &Rc<Client>, api: Api, endpoint: &Endpoint) -> Verdict {
    let service_sas = client.settings.credential.sas().filter(|sas| !sas.is_for_account());
    let resource = if api == Api::Queue { &endpoint.named } else { &client.settings.container };
    let suited = resource.as_deref().and_then(|resource| match api {
        Api::Queue => Some(describe_queue(resource)),
        _ => look_in_container(resource, endpoint.named_object.as_deref(), service_sas),
    });
    let is_untestable = suited.is_none() && service_sas.is_some_and(|sas| is_in_date(client, sas));
    let request = suited.unwrap_or_else(|| Request::list_account(api, None).query("maxresults", 1));
    match send(client, Request { max_retries: MAX_RETRIES, kind: Kind::Open, ..request }).await {
        Ok(()) => Verdict::Works,
        // A SAS for one blob may be meant for storing it.
        Err(error) if error.code() == Code::BlobNotFound => Verdict::Works,
        Err(error) if lacks_permission(&error) => Verdict::Limited(error),
        Err(mut error) if is_untestable && error.cause == Cause::NotAuthorised => {
            error.message =
                "the SAS is for one resource, and cannot be tried without its name; give its whole URL"
                    .into();
            Verdict::Limited(error)
        }
        Err(error) => Verdict::Failed(error),
    }
}

fn is_in_date(client: &Client, sas: &Sas) -> bool {
    sas.expiry().is_none_or(|expiry| expiry > client.effects.wall_clock().into())
}

/// Looks for a sign that the reply is Azure's, since a captive portal answers 200 too.
async fn send(client: &Rc<Client>, request: Request) -> Result<()> {
    let is_listing = request.query.iter().any(|(_, value)| value == "list");
    let sent = client.fetch(&request, |reply| {
        if is_listing {
            xml::parse_names(&reply.body).map(drop)
        } else {
            reply.required("x-ms-request-id").map(drop)
        }
    });
    Ok(sent.await?)
}

fn describe_queue(queue: &str) -> Request {
    let (path, subject) = (format!("/{}", encode_segment(queue)), format!("queue {queue:?}"));
    Request::new(Target::Storage(Api::Queue), "GET", path, subject.into(), Kind::Open)
        .query("comp", "metadata")
}

/// `None` if the SAS is for an object or a directory whose name is not known.
fn look_in_container(container: &str, object: Option<&str>, service_sas: Option<&Sas>) -> Option<Request> {
    let blob = |method, path, subject: String| {
        Request::new(Target::Storage(Api::Blob), method, path, subject.into(), Kind::Open)
    };
    let path = format!("/{}", encode_segment(container));
    let listing = blob("GET", path.clone(), format!("container {container:?}"))
        .query("restype", "container")
        .query("comp", "list")
        .query("maxresults", 1);
    match service_sas {
        Some(sas) if sas.is_for_directory() => {
            Some(listing.query("prefix", format!("{}/", object?.trim_end_matches('/'))))
        }
        Some(sas) if !sas.is_for_container() => {
            let name = object?;
            let subject = format!("object {:?}", format!("{container}/{name}"));
            Some(blob("HEAD", format!("{path}/{}", encode_path(name)), subject))
        }
        _ => Some(listing),
    }
}
