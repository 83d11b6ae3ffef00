//! Keeping a bearer token fresh, with one login shared by every request that needs it.

use super::Client;
use crate::{
    auth::{Login, Token, TokenSource, checked_token, parse_token},
    config::paste,
    error::{Cause, Error, Kind, Result},
    rest::Request,
};
use azconn_wit::Auth;
use futures_util::{
    FutureExt,
    future::{LocalBoxFuture, WeakShared},
};
use std::{cell::RefCell, rc::Rc, time::Duration};

/// A token is replaced this long before it expires, as Microsoft's SDKs do.
const REFRESH_EARLY: Duration = Duration::from_secs(300);
/// How long an old token is used again after a failure to replace it.
const REFRESH_PAUSE: Duration = Duration::from_secs(30);
/// Every request waits for a login, so while the old token is good, one quick try will do.
const EARLY_PATIENCE: Duration = Duration::from_secs(3);

type Refresh = LocalBoxFuture<'static, Result<Token>>;

#[derive(Default)]
pub struct TokenCache {
    cached: RefCell<Option<Cached>>,
    /// Shared, and not one request's own: that request may be cancelled while others wait.
    refresh: RefCell<Option<WeakShared<Refresh>>>,
}

struct Cached {
    token: Token,
    refresh_at: Duration,
    expires_at: Duration,
}

impl Cached {
    /// The caller replaces a token that it supplied.
    fn for_ever(token: Token) -> Self {
        Self { token, refresh_at: Duration::MAX, expires_at: Duration::MAX }
    }
}

impl Client {
    /// Replaces the token that the caller supplied.
    pub fn set_token(&self, token: &str) -> Result<()> {
        if self.settings.credential.auth() != Auth::Token {
            return Err(Error::invalid(
                "this connection does not use a supplied token; connect with `token`",
            ));
        }
        let token = Rc::new(checked_token(paste::tidy(token))?);
        self.tokens.cached.replace(Some(Cached::for_ever(token)));
        Ok(())
    }
}

impl TokenCache {
    /// The token, or `None` for a credential that has none.
    pub async fn get(&self, client: &Rc<Client>) -> Result<Option<Token>> {
        if client.settings.credential.token_source().is_none() {
            return Ok(None);
        }
        if let Some(cached) = &*self.cached.borrow()
            && client.now() < cached.refresh_at
        {
            return Ok(Some(cached.token.clone()));
        }
        let running = self.refresh.borrow().as_ref().and_then(WeakShared::upgrade);
        let refresh = running.unwrap_or_else(|| start_refresh(client.clone()).shared());
        self.refresh.replace(refresh.downgrade());
        refresh.await.map(Some)
    }

    /// Whether a token is still the one to use, and has not expired.
    pub fn is_current(&self, token: &Token, now: Duration) -> bool {
        self.cached
            .borrow()
            .as_ref()
            .is_some_and(|cached| Rc::ptr_eq(&cached.token, token) && now < cached.expires_at)
    }

    /// Forgets a token that Azure refused, unless a newer one has replaced it.
    pub fn reject(&self, refused: &Token) {
        self.cached.borrow_mut().take_if(|cached| Rc::ptr_eq(&cached.token, refused));
    }

    fn is_good_at(&self, time: Duration) -> bool {
        self.cached.borrow().as_ref().is_some_and(|cached| time < cached.expires_at)
    }

    /// Keeps a new token, or falls back on the old one while that is good.
    fn store(&self, outcome: Result<Cached>, now: Duration) -> Result<Token> {
        self.refresh.take();
        let mut cached = self.cached.borrow_mut();
        match (outcome, cached.as_mut()) {
            (Ok(new), _) => Ok(cached.insert(new).token.clone()),
            (Err(_), Some(old)) if now < old.expires_at => {
                old.refresh_at = old.expires_at.min(now + REFRESH_PAUSE);
                Ok(old.token.clone())
            }
            (Err(error), _) => Err(error),
        }
    }
}

/// Boxed, since a login is a request, and a request asks for a token.
fn start_refresh(client: Rc<Client>) -> Refresh {
    Box::pin(async move {
        let source =
            client.settings.credential.token_source().expect("`get` refreshes only a source's token");
        let outcome = if client.tokens.is_good_at(client.now() + 2 * EARLY_PATIENCE) {
            let in_time = client.within(EARLY_PATIENCE, log_in(&client, source, 0)).await;
            in_time.unwrap_or_else(|| {
                Err(Error::new(Kind::Open, Cause::TimedOut, "the login timed out; try again"))
            })
        } else {
            log_in(&client, source, u32::MAX).await
        };
        client.tokens.store(outcome, client.now())
    })
}

async fn log_in(client: &Rc<Client>, source: &dyn TokenSource, max_retries: u32) -> Result<Cached> {
    let request = match source.login(&*client.effects)? {
        Login::Given(token) => return Ok(Cached::for_ever(token)),
        Login::Ask(request) => Request { max_retries, ..*request },
    };
    let (token, life) =
        client.fetch(&request, |reply| parse_token(&reply, client.effects.wall_clock())).await?;
    let expires_at = client.now() + life;
    Ok(Cached { token, refresh_at: expires_at - REFRESH_EARLY.min(life / 2), expires_at })
}
