//! The dashboard: a page, and the JSON that it asks for.

mod api;
mod assets;
mod cause;
mod counts;
mod groups;
mod guard;
mod lists;
mod passes;

use std::fmt;
use std::sync::Arc;

use axum::Router;
use axum::middleware::from_fn_with_state;
use busway_core::admin::Admin;

use guard::{Guard, Login};
pub(crate) use passes::Passes;

const SHORTEST_TOKEN: usize = 16;

/// The dashboard of `busway ui`, to mount in an axum application under any path.
///
/// ```
/// use busway::prelude::*;
/// use busway_cli::Dashboard;
///
/// fn app(bus: &Bus, token: &str) -> Result<axum::Router, BoxError> {
///     let dashboard = Dashboard::new(bus.admin()).token(token)?.allow_host("ops.example.com");
///     Ok(axum::Router::new().nest_service("/ops/bus", dashboard.router()))
/// }
/// ```
///
/// Without a [`token`](Self::token) or [`behind_login`](Self::behind_login) it answers only
/// connections from its own machine. To tell those apart, it needs the application to be served
/// with `into_make_service_with_connect_info::<SocketAddr>()`.
#[must_use = "end it with `.router()`"]
pub struct Dashboard {
    admin: Admin,
    guard: Guard,
    read_only: bool,
    pub(crate) passes: Arc<Passes>,
}

/// A token that could be guessed, or that a browser cannot send.
#[derive(Debug, thiserror::Error)]
#[error(
    "the dashboard's token must be at least {SHORTEST_TOKEN} printable ASCII characters, with no \
     spaces: `openssl rand -hex 16` makes one"
)]
#[non_exhaustive]
pub struct WeakToken;

impl Dashboard {
    /// A dashboard for the bus that `admin` belongs to.
    pub fn new(admin: Admin) -> Self {
        Self { admin, guard: Guard::default(), read_only: false, passes: Arc::default() }
    }

    /// Answers whoever has this token, from any machine. The page asks for it.
    pub fn token(mut self, token: impl AsRef<str>) -> Result<Self, WeakToken> {
        let token = token.as_ref().trim();
        if token.len() < SHORTEST_TOKEN || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(WeakToken);
        }
        self.guard.login = Login::Token(token.to_owned());
        Ok(self)
    }

    /// Answers every request that reaches it, because the application's own login comes first.
    pub fn behind_login(mut self) -> Self {
        self.guard.login = Login::Elsewhere;
        self
    }

    /// Answers to this host name, on any port, beside `localhost` and IP addresses.
    pub fn allow_host(mut self, name: impl Into<String>) -> Self {
        self.guard.hosts.push(name.into());
        self
    }

    /// Refuses every change.
    pub fn read_only(mut self) -> Self {
        self.read_only = true;
        self
    }

    /// The routes, for [`Router::nest_service`] or to serve as they are.
    pub fn router(self) -> Router {
        let guard = Arc::new(self.guard);
        let api = api::routes(self.admin, self.passes, self.read_only)
            .layer(from_fn_with_state(Arc::clone(&guard), guard::check_caller));
        assets::routes().merge(api).layer(from_fn_with_state(guard, guard::check_request))
    }
}

impl fmt::Debug for Dashboard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dashboard").field("read_only", &self.read_only).finish_non_exhaustive()
    }
}
