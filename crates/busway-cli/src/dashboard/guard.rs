//! Decides who gets an answer.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; \
                      frame-ancestors 'none'; require-trusted-types-for 'script'";

const ON_EVERY_RESPONSE: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

#[derive(Default)]
pub(super) struct Guard {
    pub(super) login: Login,
    pub(super) hosts: Vec<String>,
}

#[derive(Default)]
pub(super) enum Login {
    #[default]
    SameMachine,
    Token(String),
    Elsewhere,
}

/// For the page and its data alike.
pub(super) async fn check_request(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match guard.refusal(&request) {
        Some(reason) => (StatusCode::FORBIDDEN, reason).into_response(),
        None => next.run(request).await,
    };
    for (name, value) in ON_EVERY_RESPONSE {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// For the data alone: the page must load before it can ask for a token.
pub(super) async fn check_caller(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    // No browser lets another site add a header without our leave, however little else it says.
    if !request.headers().contains_key("x-busway") {
        return (StatusCode::FORBIDDEN, "the request lacks the header X-Busway").into_response();
    }
    if let Login::Token(token) = &guard.login {
        let given = text(&request, "authorization").and_then(|value| value.strip_prefix("Bearer "));
        if !bool::from(given.unwrap_or_default().as_bytes().ct_eq(token.as_bytes())) {
            let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
            let reason = "the token is missing or wrong";
            return (StatusCode::UNAUTHORIZED, challenge, reason).into_response();
        }
    }
    next.run(request).await
}

impl Guard {
    fn refusal(&self, request: &Request) -> Option<&'static str> {
        let host = text(request, "host").or(request.uri().authority().map(Authority::as_str));
        let Some(host) = host.filter(|host| self.answers_to(host)) else {
            return Some(
                "the dashboard does not answer to this host name: add it with --allow-host, or \
                 with `Dashboard::allow_host`",
            );
        };
        if is_cross_site(request, host) {
            return Some("the dashboard refuses requests from other sites");
        }
        if matches!(self.login, Login::SameMachine) && !is_from_this_machine(request) {
            return Some(
                "without a token the dashboard answers only direct connections from its own \
                 machine: set one with BUSWAY_UI_TOKEN, or see the documentation of `Dashboard`",
            );
        }
        None
    }

    /// Another site can point its own name at us, but it cannot take an address as its name.
    fn answers_to(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let name = authority.host();
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || name.eq_ignore_ascii_case("localhost")
            || self.hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(name))
    }
}

fn is_cross_site(request: &Request, host: &str) -> bool {
    match text(request, "sec-fetch-site") {
        Some("same-origin" | "none") => false,
        // A link from an alert or a runbook may open the page.
        Some(_) => {
            request.method() != Method::GET || text(request, "sec-fetch-dest") != Some("document")
        }
        None => text(request, "origin").is_some_and(|origin| {
            origin.split_once("://").is_none_or(|(_, from)| !from.eq_ignore_ascii_case(host))
        }),
    }
}

fn is_from_this_machine(request: &Request) -> bool {
    let proxy_headers = ["forwarded", "x-forwarded-for", "x-real-ip"];
    let peer = request.extensions().get::<ConnectInfo<SocketAddr>>();
    peer.is_some_and(|peer| peer.ip().to_canonical().is_loopback())
        && !proxy_headers.iter().any(|name| request.headers().contains_key(*name))
}

fn text<'a>(request: &'a Request, header: &str) -> Option<&'a str> {
    request.headers().get(header).map(|value| value.to_str().unwrap_or_default())
}
