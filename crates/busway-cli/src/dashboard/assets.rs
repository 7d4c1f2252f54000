//! The page's files, which are compiled in.

use axum::Router;
use axum::extract::OriginalUri;
use axum::http::header::CONTENT_TYPE;
use axum::response::Html;
use axum::routing::get;

macro_rules! assets {
    ($($media:literal: $($file:literal),+;)+) => {
        &[$($((concat!("/assets/", $file), $media, include_str!(concat!("assets/", $file)))),+),+]
    };
}

const ASSETS: &[(&str, &str, &str)] = assets! {
    "image/svg+xml": "icon.svg";
    "text/css; charset=utf-8": "theme.css", "views.css";
    "text/javascript; charset=utf-8": "api.js", "app.js", "chart.js", "dead.js", "diagram.js",
        "dialogs.js", "dom.js", "format.js", "history.js", "listing.js", "overview.js", "running.js",
        "series.js", "stored.js";
};

pub(super) fn routes() -> Router {
    ASSETS.iter().fold(Router::new().route("/", get(page)), |router, &(path, media, text)| {
        router.route(path, get(async move || ([(CONTENT_TYPE, media)], text)))
    })
}

/// Links are relative, so that a proxy may add a prefix of its own. At `/ops/bus`, as against
/// `/ops/bus/`, they must repeat the last segment.
async fn page(OriginalUri(uri): OriginalUri) -> Html<String> {
    let root = match uri.path().rsplit('/').next().unwrap_or_default() {
        "" => ".".to_owned(),
        segment => format!("./{}", segment.replace('&', "&amp;").replace('"', "&quot;")),
    };
    Html(include_str!("assets/index.html").replace("{root}", &root))
}
