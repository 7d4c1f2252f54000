//! Just enough of the DevTools protocol to open a page and run scripts in it.

use std::os::unix::fs::MetadataExt;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use super::eventually;

pub(crate) struct Page {
    browser: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    errors: Vec<Value>,
    _profile: TempDir,
}

impl Page {
    pub(crate) async fn open(url: &str) -> Self {
        let profile = TempDir::new().unwrap();
        let is_root = profile.path().metadata().unwrap().uid() == 0;
        // Chromium speaks on descriptors 3 and 4, which only a shell can arrange without `unsafe`.
        let mut browser = Command::new("sh")
            .args(["-c", r#"exec "${CHROMIUM:-chromium}" "$@" 3<&0 4>&1 <&- >&2"#, "sh"])
            .args(["--headless", "--remote-debugging-pipe", "--disable-dev-shm-usage"])
            .args(["--no-proxy-server", "--disable-background-networking"])
            .arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .args(is_root.then_some("--no-sandbox"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let requests = browser.stdin.take().unwrap();
        let replies = BufReader::new(browser.stdout.take().unwrap());
        let mut page = Self {
            browser,
            requests,
            replies,
            session: None,
            errors: Vec::new(),
            _profile: profile,
        };

        let target = page.call("Target.createTarget", json!({"url": "about:blank"})).await;
        let attach = json!({"targetId": target["targetId"], "flatten": true});
        page.session = Some(page.call("Target.attachToTarget", attach).await["sessionId"].take());
        for domain in ["Runtime.enable", "Log.enable"] {
            page.call(domain, json!({})).await;
        }
        page.call("Page.navigate", json!({"url": url})).await;
        page
    }

    pub(crate) async fn call(&mut self, method: &str, params: Value) -> Value {
        let mut request = json!({"id": 1, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        let _reported_by_the_read =
            self.requests.write_all(format!("{request}\0").as_bytes()).await;
        loop {
            let mut bytes = Vec::new();
            let read = self.replies.read_until(0, &mut bytes);
            tokio::time::timeout(Duration::from_secs(60), read).await.expect(method).unwrap();
            bytes.pop().expect("Chromium ended: install it, or set CHROMIUM to its path");
            let mut reply: Value = serde_json::from_slice(&bytes).unwrap();
            let entry = &reply["params"]["entry"];
            if reply["method"] == "Runtime.exceptionThrown"
                || entry["level"] == "error" && !is_refusal(&entry["text"].to_string())
            {
                self.errors.push(reply);
            } else if reply["id"] == 1 {
                return reply["result"].take();
            }
        }
    }

    pub(crate) async fn eval(&mut self, script: &str) -> Value {
        let params = json!({"expression": script, "returnByValue": true});
        self.call("Runtime.evaluate", params).await["result"]["value"].take()
    }

    /// Waits for an element that holds `text`, and runs `then` with it as `it`.
    async fn with(&mut self, selector: &str, text: &str, then: &str) {
        let (selector, text) = (json!(selector), json!(text));
        let script = format!(
            "[...document.querySelectorAll({selector})]
                .filter((it) => it.textContent.includes({text}) && it.checkVisibility())
                .some((it) => !it.disabled && ({then}, true))"
        );
        let what = format!("{selector} shows {text}");
        eventually(&what, async || self.eval(&script).await == true).await;
    }

    pub(crate) async fn shows(&mut self, selector: &str, text: &str) {
        self.with(selector, text, "it").await;
    }

    pub(crate) async fn click(&mut self, selector: &str, text: &str) {
        self.with(selector, text, "it.click()").await;
    }

    pub(crate) async fn enter(&mut self, selector: &str, value: &str) {
        self.with(
            selector,
            "",
            &format!("it.value = {}, it.form.querySelector('button').click()", json!(value)),
        )
        .await;
    }

    /// Fails if a script has thrown, a file has not loaded, or the page has broken its policy.
    pub(crate) async fn close(mut self) {
        self.session = None;
        self.call("Browser.close", json!({})).await;
        self.browser.wait().await.unwrap();
        assert_eq!(self.errors, [] as [Value; 0]);
    }
}

/// The browser logs each request that the dashboard refuses, or that a test has held up.
fn is_refusal(text: &str) -> bool {
    ["400", "401", "503", "ERR_"].iter().any(|cause| text.contains(cause))
}
