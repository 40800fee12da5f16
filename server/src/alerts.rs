//! Delivers alerts to webhooks and commands, and retries those that fail.

use std::collections::HashMap;
use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use driftgate_config::{AlertFormat, Destination};
use driftgate_engine::{Delivery, Local};
use driftgate_model::{Digest, Time};
use driftgate_system::http;
use reqwest::StatusCode;
use reqwest::blocking::Client;
use reqwest::redirect::Policy;
use serde_json::json;

use crate::health::Health;

/// How often to look for new alerts. The daemon has to poll, because hooks write to the store without telling
/// it, and a session goes idle without any write.
const LOOK: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_RETRY: Duration = Duration::from_secs(300);
/// A longer `Retry-After` is cut to this.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// A refused alert is given up at this age. Until then, the cause may be a fault of the webhook that gets mended.
const MAX_REFUSED_AGE: Duration = Duration::from_secs(24 * 3600);

/// Why a delivery failed.
enum Failure {
    /// The target cannot take alerts now. Its later alerts wait too, which keeps their order.
    Unavailable { cause: String, retry_after: Option<Duration> },
    /// The webhook will not take this alert. Its later alerts go ahead.
    Refused(String),
}

/// When each target that is unavailable, and each alert that was refused, may be tried again.
#[derive(Default)]
struct Retries {
    /// For each target, the time of the next try and the last backoff, which doubles after each failure.
    targets: HashMap<Digest, (Instant, Duration)>,
    alerts: HashMap<String, Instant>,
}

impl Retries {
    fn is_due(&self, delivery: &Delivery) -> bool {
        let target = self.targets.get(&delivery.target.digest()).map(|(next, _)| next);
        target.into_iter().chain(self.alerts.get(&delivery.key)).all(|next| *next <= Instant::now())
    }

    /// Notes how a try went, and returns whether the alert is done with.
    fn note(&mut self, delivery: &Delivery, failure: Option<Failure>) -> bool {
        let target = delivery.target.digest();
        let last_wait = self.targets.remove(&target).map(|(_, wait)| wait);
        self.alerts.remove(&delivery.key);
        let id = delivery.alert["id"].as_str().unwrap_or_default();
        let raised = delivery.alert["time"].as_str().and_then(Time::parse).unwrap_or_default();
        match failure {
            None => return true,
            Some(Failure::Refused(cause))
                if crate::process::now().since(raised) > MAX_REFUSED_AGE =>
            {
                tracing::warn!("giving up the alert {id}, which is over a day old: {cause}");
                return true;
            }
            Some(Failure::Refused(cause)) => {
                self.alerts.insert(delivery.key.clone(), Instant::now() + LONGEST_RETRY);
                tracing::warn!("the alert {id} was refused, so later ones go ahead of it: {cause}");
            }
            Some(Failure::Unavailable { cause, retry_after }) => {
                let backoff = last_wait.map_or(LOOK, |wait| LONGEST_RETRY.min(2 * wait));
                let wait = backoff.max(retry_after.unwrap_or_default().min(MAX_RETRY_AFTER));
                self.targets.insert(target, (Instant::now() + wait, backoff));
                tracing::warn!(
                    "cannot deliver an alert, and will try again in {} s: {cause}",
                    wait.as_secs()
                );
            }
        }
        false
    }
}

/// Starts the thread that delivers alerts. It holds `delivering` from sending an alert until that is recorded, so that
/// a shutdown in between cannot cause a duplicate.
pub(crate) fn start(
    mut store: Local,
    health: Arc<Health>,
    delivering: Arc<Mutex<()>>,
) -> io::Result<()> {
    // Follow only 307 and 308. Other redirects turn the POST into a GET, whose success would look like a delivery.
    let redirects = Policy::custom(|redirect| match redirect.status() {
        StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT => {
            Policy::default().redirect(redirect)
        }
        _ => redirect.stop(),
    });
    let client = http::builder(TIMEOUT).redirect(redirects).build().map_err(io::Error::other)?;
    // This runs before the daemon listens, so that everything it receives afterwards can raise an alert.
    let _ = store.alerts();
    crate::process::spawn("alerts", move || {
        let mut retries = Retries::default();
        loop {
            let looking = Instant::now();
            let deliveries = store.alerts().unwrap_or_else(|error| {
                health.counters().warn_sparingly(|| format!("cannot look for alerts: {error}"));
                Vec::new()
            });
            let pause = LOOK.max(20 * looking.elapsed());
            for delivery in deliveries {
                if !retries.is_due(&delivery) {
                    continue;
                }
                let _turn = delivering.lock();
                let failure = deliver(&client, &delivery).err();
                health.counters().alert_failures += u64::from(failure.is_some());
                if retries.note(&delivery, failure) {
                    let _ = store.delivered(&delivery.key);
                }
            }
            std::thread::sleep(pause);
        }
    })
}

fn deliver(client: &Client, Delivery { target, alert, .. }: &Delivery) -> Result<(), Failure> {
    let body = match target.format {
        AlertFormat::Json => alert.to_string(),
        // Escape Slack markup: names in the text come from agents, and `<!channel>` must not notify anyone.
        AlertFormat::Slack => json!({"text": alert["text"].as_str().unwrap_or_default().replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")}).to_string(),
    };
    let unavailable = |cause| Failure::Unavailable { cause, retry_after: None };
    match &target.to {
        Destination::Webhook(url) => {
            let sent =
                client.post(url).header("content-type", "application/json").body(body).send();
            // A webhook's URL is a secret, so the message must not include it.
            let reply = sent.map_err(|error| {
                unavailable(format!("the webhook cannot be reached: {}", http::cause(error)))
            })?;
            let cause = format!("the webhook answered {}", reply.status());
            match reply.status() {
                status if status.is_success() => Ok(()),
                status if http::is_transient(status.as_u16()) => Err(Failure::Unavailable {
                    cause,
                    retry_after: http::retry_after(reply.headers()),
                }),
                _ => Err(Failure::Refused(cause)),
            }
        }
        Destination::Command(words) => {
            run(words, body).map_err(|cause| unavailable(format!("{}: {cause}", words[0])))
        }
    }
}

fn run(words: &[String], body: String) -> io::Result<()> {
    let mut child = Command::new(&words[0])
        .args(&words[1..])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()?;
    // Write on another thread, as a large alert would block for ever if the command does not read its input.
    let input = child.stdin.take();
    crate::process::spawn("alert-input", move || {
        drop(input.map(|mut input| writeln!(input, "{body}")))
    })?;
    let deadline = Instant::now() + TIMEOUT;
    while child.try_wait()?.is_none() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(20));
    }
    let _ = child.kill();
    let status = child.wait()?;
    status
        .success()
        .then_some(())
        .ok_or_else(|| io::Error::other(format!("it ended with {status}")))
}

#[cfg(test)]
mod tests {
    use driftgate_config::AlertTarget;

    use super::*;

    #[test]
    fn a_refused_alert_is_kept_for_a_day() {
        let delivery = |hours_old: i64| Delivery {
            key: hours_old.to_string(),
            target: AlertTarget {
                to: Destination::Webhook(String::new()),
                format: AlertFormat::Json,
                warnings: false,
            },
            alert: json!({"id": "a", "time": Time(crate::process::now().0 - hours_old * 3_600_000)}),
        };
        let mut retries = Retries::default();
        let is_given_up = [23, 25]
            .map(|hours| retries.note(&delivery(hours), Some(Failure::Refused(String::new()))));
        assert_eq!(is_given_up, [false, true]);
        assert!(!retries.is_due(&delivery(23)) && retries.is_due(&delivery(0)));
    }
}
