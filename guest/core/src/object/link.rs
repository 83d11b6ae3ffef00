//! URLs that reach one object with no other credential.

use super::{Location, Objects};
use crate::{
    auth::{DelegationKey, Grant},
    client::lacks_permission,
    error::{Error, Kind, Result, within},
    rest::{Api, Request, Target},
    time::Timestamp,
};
use azconn_wit::{Link, LinkOptions, ObjectAddress};
use futures_util::lock::Mutex;
use std::time::{Duration, SystemTime};

/// Azure lends a key for no longer.
const MAX_DELEGATION: Duration = Duration::from_secs(7 * 86_400);
/// How far Azure's clock may be behind ours.
const CLOCK_SKEW: Duration = Duration::from_secs(15 * 60);
/// Each request of a copy gets a new SAS, which need only outlast its retries and the clock's skew.
const COPY_LIFE: Duration = Duration::from_secs(3600);

impl Objects {
    pub async fn link(&self, address: &ObjectAddress, options: &LinkOptions) -> Result<Link> {
        within("expires", Some(options.expires), 1, u32::MAX)?;
        let life = Duration::from_secs(options.expires.into());
        let credential = &self.client.settings.credential;
        if credential.key().is_none() && credential.token_source().is_none() {
            return Err(Error::invalid(
                "a link cannot be signed with these credentials; give `key`, or a login",
            ));
        }
        if credential.key().is_none() && life > MAX_DELEGATION {
            return Err(Error::invalid("under a login a link lasts for 7 days at most; shorten `expires`"));
        }
        let write = options.write == Some(true);
        let location = if write { self.locate(address)?.checked_as_new()? } else { self.locate(address)? };
        // Otherwise a mistyped name would show only to whoever gets the link.
        if !write || address.etag.is_some() || address.with_snapshots.is_some() {
            self.stat(address).await?;
        }
        let expiry = self.client.effects.wall_clock() + life;
        let signer = Signer::new(self.clone(), Duration::ZERO);
        let url = signer.url(&location, if write { "rcw" } else { "r" }, expiry).await?;
        Ok(Link { url, expiration_time: Timestamp::from(expiry).to_string() })
    }
}

/// Makes URLs for the objects of one account.
pub struct Signer {
    objects: Objects,
    /// With its expiry. Locked while it is fetched, so that one request serves all who wait.
    lent: Mutex<Option<(DelegationKey, SystemTime)>>,
    /// How much longer a borrowed key lasts than the URL that it was borrowed for.
    reserve: Duration,
}

impl Signer {
    fn new(objects: Objects, reserve: Duration) -> Self {
        Self { objects, lent: Mutex::new(None), reserve }
    }

    pub fn for_copies(objects: Objects) -> Self {
        Self::new(objects, COPY_LIFE)
    }

    /// A URL from which Azure can read the object for a short while. It never holds a token.
    pub async fn copy_source(&self, location: &Location) -> Result<String> {
        self.url(location, "r", self.objects.client.effects.wall_clock() + COPY_LIFE).await
    }

    async fn url(&self, location: &Location, permissions: &str, expiry: SystemTime) -> Result<String> {
        let settings = &self.objects.client.settings;
        let (endpoint, path) = (settings.endpoint(Api::Blob)?, location.path());
        let url = [&endpoint.origin(), endpoint.base_for(&path, settings.account.as_deref()), &path].concat();
        let grant = Grant {
            container: &location.container.0,
            name: &location.name,
            permissions,
            expiry: expiry.into(),
            https_only: endpoint.https,
        };
        let query = if let Some(key) = settings.credential.key() {
            grant.signed_by_key(key)
        } else if let Some(sas) = settings.credential.sas() {
            // Only a key could make a narrower one.
            sas.query().to_owned()
        } else if settings.credential.token_source().is_some() {
            let mut lent = self.lent.lock().await;
            let key = match lent.take().filter(|(_, end)| *end >= expiry) {
                Some(key) => key,
                None => (self.borrow_key(expiry + self.reserve).await?, expiry + self.reserve),
            };
            grant.signed_by_delegation(&lent.insert(key).0)
        } else {
            return Ok(url);
        };
        Ok(format!("{url}?{query}"))
    }

    async fn borrow_key(&self, expiry: SystemTime) -> Result<DelegationKey> {
        let client = &self.objects.client;
        let account = client.settings.account.as_deref();
        let account = account.ok_or_else(|| Error::invalid("a SAS names its account; give `account`"))?;
        let start = (client.effects.wall_clock() - CLOCK_SKEW).max(expiry - MAX_DELEGATION);
        let (start, expiry) = (Timestamp::from(start), Timestamp::from(expiry));
        let body = format!(
            "<?xml version=\"1.0\" encoding=\"utf-8\"?><KeyInfo><Start>{start}</Start><Expiry>{expiry}</Expiry></KeyInfo>"
        );
        let subject = "the user delegation key".into();
        let request = Request::new(Target::Storage(Api::Blob), "POST", "/".to_owned(), subject, Kind::Read)
            .query("restype", "service")
            .query("comp", "userdelegationkey")
            .header("content-type", "application/xml")
            .body(body.into_bytes().into());
        let fetched = client.fetch(&request, |reply| DelegationKey::parse(account, &reply.body)).await;
        fetched.map_err(Error::from).map_err(|mut error| {
            if lacks_permission(&error) {
                error.message = "this login may not get the user delegation key that signs a SAS; \
                                 give it the role Storage Blob Delegator on the account"
                    .to_owned();
            }
            error
        })
    }
}
