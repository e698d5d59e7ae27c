//! Drives a headless Chromium through `chromedriver`.

use std::process::{Command, Stdio};

use elect_harness::{Port, Process, wait_for, wait_until};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::send;

pub const ENTER: char = '\u{e007}';

pub struct Browser {
    session: String,
    // The browser is in the driver's process group, and ends with it. Its files go after that.
    _driver: Process,
    _home: TempDir,
    _port: Port,
}

impl Browser {
    pub fn start(runs_scripts: bool) -> Self {
        let (port, home) = (Port::reserve(), TempDir::new().unwrap());
        let mut driver = Command::new("chromedriver");
        driver.arg(format!("--port={}", port.address().port()));
        driver.env("HOME", home.path()).env("TMPDIR", home.path());
        let driver = Process::spawn(driver.stdout(Stdio::null()).stderr(Stdio::null()));
        wait_until("the driver listens", || std::net::TcpStream::connect(port.address()).is_ok());

        let mut flags = vec![
            "--headless",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--disable-component-update",
            "--no-proxy-server",
            "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        // Chromium does not start as root with its sandbox.
        flags.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let scripts = if runs_scripts { 1 } else { 2 };
        let prefs = json!({ "profile.managed_default_content_settings.javascript": scripts });
        let wanted = json!({
            "goog:chromeOptions": { "args": flags, "prefs": prefs },
            "goog:loggingPrefs": { "browser": "ALL" },
            "acceptInsecureCerts": true,
        });
        let sessions = format!("http://{}/session", port.address());
        let started = ask("POST", &sessions, &json!({ "capabilities": { "alwaysMatch": wanted } }));
        let session = format!("{sessions}/{}", started.unwrap()["sessionId"].as_str().unwrap());
        Self { session, _driver: driver, _home: home, _port: port }
    }

    pub fn phone(width: u32) -> Self {
        let browser = Self::start(true);
        let screen =
            json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": true });
        let command = json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": screen });
        browser.post("/goog/cdp/execute", &command).unwrap();
        browser
    }

    pub fn log(&self) -> String {
        self.post("/se/log", &json!({ "type": "browser" })).unwrap().to_string()
    }

    pub fn has(&self, xpath: &str) -> bool {
        self.post("/element", &json!({ "using": "xpath", "value": xpath })).is_ok()
    }

    pub fn open(&self, url: &str) {
        self.post("/url", &json!({ "url": url })).unwrap();
    }

    pub fn reload(&self) {
        self.post("/refresh", &json!({})).unwrap();
    }

    #[track_caller]
    pub fn click(&self, xpath: &str) {
        self.with(xpath, |element| self.post(&format!("{element}/click"), &json!({})));
    }

    /// Gives the element the focus, and types.
    #[track_caller]
    pub fn press(&self, xpath: &str, keys: impl std::fmt::Display) {
        let keys = json!({ "text": keys.to_string() });
        self.with(xpath, |element| self.post(&format!("{element}/value"), &keys));
    }

    /// Waits until such an element shows this text.
    #[track_caller]
    pub fn see(&self, xpath: &str, text: &str) {
        self.with(xpath, |element| {
            let shown = ask("GET", &format!("{}{element}/text", self.session), &Value::Null)?;
            if shown.as_str().unwrap().contains(text) { Ok(shown) } else { Err(shown) }
        });
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        let script = json!({ "script": format!("return {expression}"), "args": [] });
        self.post("/execute/sync", &script).unwrap()
    }

    /// Tries until it works, as a page may still be loading, or may just have replaced the element.
    #[track_caller]
    fn with(&self, xpath: &str, act: impl Fn(&str) -> Result<Value, Value>) {
        wait_for(&format!("{xpath} is as expected"), || {
            let found = self.post("/element", &json!({ "using": "xpath", "value": xpath })).ok()?;
            act(&format!("/element/{}", found.as_object()?.values().next()?.as_str()?)).ok()
        });
    }

    fn post(&self, path: &str, body: &Value) -> Result<Value, Value> {
        ask("POST", &format!("{}{path}", self.session), body)
    }
}

fn ask(method: &str, url: &str, body: &Value) -> Result<Value, Value> {
    let body = if body.is_null() { String::new() } else { body.to_string() };
    let reply = send(method, url, &[("content-type", "application/json")], &body);
    let value = serde_json::from_str::<Value>(&reply.body).unwrap()["value"].take();
    if reply.status == 200 { Ok(value) } else { Err(value) }
}
