use std::time::Duration;

const FIRST_PAUSE: Duration = Duration::from_millis(10);

/// The pauses between retries and between polls: they double up to `ttl / 10`, or one second.
#[derive(Debug)]
pub(crate) struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Backoff {
    pub fn new(ttl: Duration) -> Self {
        Self { next: FIRST_PAUSE, longest: (ttl / 10).min(Duration::from_secs(1)) }
    }

    pub fn pause(&mut self) -> Duration {
        let pause = self.next.min(self.longest);
        self.next = pause * 2;
        pause
    }
}
