//! Delivers alerts to webhooks and commands, again and again until each has been taken.

use std::collections::HashMap;
use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use driftgate_engine::alerts::Delivery;
use driftgate_engine::config::{AlertFormat, Destination};
use driftgate_model::Digest;
use reqwest::blocking::Client;
use serde_json::json;

use crate::analyst::Analyst;
use crate::health::Health;

/// Hooks write to the store without telling the daemon, and a session goes idle without any write, so it has to look.
const LOOK: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_RETRY: Duration = Duration::from_secs(300);

/// `delivering` is held from the start of a delivery to its record, so that a daemon that stops does not repeat one.
pub(crate) fn start(
    analyst: Analyst,
    health: Arc<Health>,
    delivering: Arc<Mutex<()>>,
) -> io::Result<()> {
    let client = driftgate_engine::http::client(PATIENCE).map_err(io::Error::other)?;
    let look = |analyst: &Analyst| analyst.ask_and_wait(|engine| Ok(engine.alerts(crate::now())?));
    // Before the daemon listens, so that all it then hears of is news.
    let _ = look(&analyst);
    crate::spawn("alerts", move || {
        // For each target that is failing, when to try it next and how long that wait was.
        let mut failing: HashMap<Digest, (Instant, Duration)> = HashMap::new();
        loop {
            let looking = Instant::now();
            let deliveries = look(&analyst).unwrap_or_else(|refusal| {
                health
                    .counters()
                    .warn_sparingly(|| format!("cannot look for alerts: {}", refusal.message));
                Vec::new()
            });
            let pause = LOOK.max(20 * looking.elapsed());
            for delivery in deliveries {
                let target = delivery.target.digest();
                if failing.get(&target).is_some_and(|(next, _)| Instant::now() < *next) {
                    continue;
                }
                let _turn = delivering.lock();
                match deliver(&client, &delivery) {
                    Ok(()) => {
                        failing.remove(&target);
                        let _ = analyst
                            .ask_and_wait(move |engine| Ok(engine.delivered(&delivery.key)?));
                    }
                    Err(cause) => {
                        let wait = failing
                            .get(&target)
                            .map_or(LOOK, |(_, wait)| LONGEST_RETRY.min(2 * *wait));
                        failing.insert(target, (Instant::now() + wait, wait));
                        health.counters().alert_failures += 1;
                        tracing::warn!(
                            "cannot deliver an alert, and will try again in {} s: {cause}",
                            wait.as_secs()
                        );
                    }
                }
            }
            std::thread::sleep(pause);
        }
    })
}

fn deliver(client: &Client, Delivery { target, alert, .. }: &Delivery) -> Result<(), String> {
    let body = match target.format {
        AlertFormat::Json => alert.to_string(),
        // Names come from agents, and `<!channel>` must stay text.
        AlertFormat::Slack => json!({"text": alert["text"].as_str().unwrap_or_default().replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")}).to_string(),
    };
    match &target.to {
        Destination::Webhook(url) => {
            let sent =
                client.post(url).header("content-type", "application/json").body(body).send();
            // A webhook's address is its secret.
            let status = sent
                .map_err(|error| format!("the webhook cannot be reached: {}", error.without_url()))?
                .status();
            status.is_success().then_some(()).ok_or(format!("the webhook answered {status}"))
        }
        Destination::Command(words) => {
            run(words, body).map_err(|cause| format!("{}: {cause}", words[0]))
        }
    }
}

fn run(words: &[String], body: String) -> io::Result<()> {
    let mut child = Command::new(&words[0])
        .args(&words[1..])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()?;
    // On a thread, as a command that does not read would hold a large alert up for ever.
    let input = child.stdin.take();
    crate::spawn("alert-input", move || drop(input.map(|mut input| writeln!(input, "{body}"))))?;
    let deadline = Instant::now() + PATIENCE;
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
