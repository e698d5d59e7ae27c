use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long a test waits for something that must happen. Only a failing test uses it up.
pub const PATIENCE: Duration = Duration::from_secs(45);

/// Polls until `condition` holds, and panics with `what` if it never does.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Polls until `probe` has a value, and panics with `what` if it never does.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        let waited = start.elapsed();
        assert!(waited < PATIENCE, "gave up waiting until {what}");
        sleep((waited / 10).clamp(Duration::from_millis(2), Duration::from_millis(50)));
    }
}
