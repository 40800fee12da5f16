//! The dashboard without a browser: its figures, its guards, and the names that Grafana and the alert rules use.

use super::daemon::{Daemon, SERVE, status};
use crate::support::{Home, Script};

const FORM: &str = "application/x-www-form-urlencoded";

fn page(daemon: &Daemon, address: &str) -> String {
    daemon.get(address).send().unwrap().error_for_status().unwrap().text().unwrap()
}

/// What hovering over each point of a chart shows first.
fn tips(page: &str, metric: &str) -> Vec<String> {
    let chart = page
        .split(&format!("id=\"metric-{metric}\""))
        .nth(1)
        .unwrap()
        .split("</figure>")
        .next()
        .unwrap();
    let points =
        chart.split("class=\"point\"").skip(1).map(|point| point.split(['<', '>']).nth(3).unwrap());
    points.map(|tip| tip.rsplit_once('\n').unwrap().0.to_owned()).collect()
}

#[test]
fn a_chart_holds_a_long_incident_against_the_baseline_from_before_it() {
    let home = Home::with_history(25, 420);
    let daemon = Daemon::start(&home);
    let [newest, oldest] = [1, 5].map(|window| {
        tips(
            &page(&daemon, &format!("/cohort?agent=pi&project=app&window={window}")),
            "read_before_edit",
        )
    });
    assert_eq!(newest, ["25%, usual 100%\nIn breach, by 5.7σ"; 100]);
    assert_eq!(
        [&oldest[7], &oldest[8], &oldest[25], &oldest[26]],
        ["100%", "100%, usual 100%", &newest[0], &newest[0]]
    );
}

#[test]
fn an_unknown_value_is_a_gap_with_its_reason() {
    let home = Home::with_history(3, 0);
    let text = Script { project: "app", number: 3, ..Script::default() }.text();
    home.write("more.jsonl", text.replace(r#""name":"edit""#, r#""name":"read""#));
    home.ok("ingest more.jsonl");
    let tips =
        tips(&page(&Daemon::start(&home), "/cohort?agent=pi&project=app"), "read_before_edit");
    assert!(tips[2] == "100%" && tips[3].starts_with("No value: the session has no "), "{tips:?}");
}

#[test]
fn every_judged_session_is_plotted_however_the_sizes_vary() {
    let home = Home::new();
    for (number, calls) in (0..).zip([1, 1, 1, 4, 18, 18]) {
        let text = Script { project: "app", number, ..Script::default() }.text();
        let lines: String = text.split_inclusive('\n').take(2 + 2 * calls).collect();
        home.write(&format!("logs/{number}.jsonl"), lines);
    }
    home.ok("ingest logs");
    let page = page(&Daemon::start(&home), "/cohort?agent=pi&project=app");
    assert_eq!(tips(&page, "cost_usd"), ["$0.080", "$0.36", "$0.36"]);
}

#[test]
fn a_cohort_lists_its_own_sessions_and_spend_adds_up() {
    let home = Home::with_history(4, 0);
    home.ok("ingest logs/app/0.jsonl --label suite=s");
    let daemon = Daemon::start(&home);
    let listed = |query: &str| {
        page(&daemon, query)
            .split("aria-label=\"Sessions\"")
            .nth(1)
            .unwrap()
            .matches("/session?")
            .count()
    };
    assert_eq!(
        [
            "/cohort?agent=pi&project=app",
            "/cohort?agent=pi&project=app&label=suite%3Ds",
            "/sessions?since=2026-03-01T07:00&model=*-a"
        ]
        .map(listed),
        [3, 1, 2]
    );
    let total =
        home.json("metrics cost_usd --by agent")[0]["metrics"]["cost_usd"].as_f64().unwrap();
    assert!(page(&daemon, "/").contains(&format!("<strong>${total:.2}</strong>")));
    for (address, expected) in [
        ("/cohort?agent=nobody", 404),
        ("/session?id=nobody", 404),
        ("/?since=someday", 400),
        ("/sessions?page=99", 200),
    ] {
        assert_eq!(status(daemon.get(address)), expected, "{address}");
    }
    let lost = daemon.get("/overview").header("accept", "text/html,*/*").send().unwrap();
    assert!(lost.status() == 404 && lost.text().unwrap().contains("Back to the overview"));
}

#[test]
fn an_action_needs_the_pages_own_origin_and_the_token_and_the_cookie_only_looks() {
    let home = Home::with_history(1, 0);
    let daemon = Daemon::spawn(home.command(SERVE).env("DRIFTGATE_TOKEN", "sesame"));
    let own = format!("http://{}", daemon.http);
    let client = reqwest::blocking::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .no_proxy()
        .build()
        .unwrap();
    let send = |name: &str, form: &'static str| {
        client.post(format!("{own}/actions/{name}")).header("content-type", FORM).body(form)
    };

    let signed_in =
        send("login", "token=sesame&back=//elsewhere").header("origin", &own).send().unwrap();
    let cookie = signed_in.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    assert!(signed_in.headers()["location"] == "/" && !cookie.contains("sesame"));
    let looked = daemon.get("/").header("cookie", cookie).send().unwrap();
    assert!(
        looked.status() == 200
            && looked.headers()["content-security-policy"]
                .to_str()
                .unwrap()
                .starts_with("default-src 'none'")
    );
    for (request, expected) in [
        (daemon.get("/"), 401),
        (daemon.get("/api/v1/sessions").header("cookie", cookie), 401),
        (send("halt", "id=app").header("origin", &own).header("cookie", cookie), 401),
        (send("halt", "id=app&token=sesame"), 403),
        (send("halt", "id=app&token=sesame").header("origin", "http://localhost:3000"), 403),
    ] {
        assert_eq!(status(request), expected);
    }
    assert_eq!(home.decisions(), [""; 0]);
    assert_eq!(status(send("halt", "id=app&token=sesame").header("origin", &own)), 303);
    assert_eq!(home.decisions(), ["halt:manual"]);
}

#[test]
fn every_metric_that_grafana_and_the_alert_rules_name_exists() {
    let home = Home::with_history(30, 4);
    let daemon = Daemon::start(&home);
    let scraped = page(&daemon, "/metrics");
    let exists =
        |name: &str| scraped.lines().any(|line| line.split(['{', ' ']).next() == Some(name));
    for text in [
        include_str!("../../../dashboards/grafana.json"),
        include_str!("../../../dashboards/alerts.yml"),
    ] {
        let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let names: Vec<&str> = words.filter(|word| word.starts_with("driftgate_")).collect();
        assert!(names.len() > 5);
        names.iter().for_each(|name| assert!(exists(name), "{name}"));
    }
}

#[test]
fn a_cohort_s_page_tells_of_an_incident_only_where_it_is_in_view_and_of_its_acceptance() {
    let home = Home::with_history(30, 4);
    let daemon = Daemon::start(&home);
    let says = |query: &str, words: &str| {
        page(&daemon, &format!("/cohort?agent=pi&project=app{query}")).contains(words)
    };
    assert!(says("", "Worse") && !says("&until=2026-03-05", "Worse"));
    home.ok("baseline accept --reason cheaper");
    assert!(says("", ": cheaper. Later sessions"));
}
