//! The `sigma` detector: a metric past its baseline by 2σ, for three sessions in a row.

#[cfg(test)]
mod tests;
mod track;

use driftgate_model::Basis;
use driftgate_model::finding::Severity;

use self::track::{Change, Track};
use crate::incident::{self, Episode};
use crate::{Detector, History, Judgement, Settings, Standing, Watch};

pub(crate) const SIGMA: Detector = Detector {
    name: "sigma",
    summary: "A metric is more than 2σ past its baseline for three sessions in a row",
    explanation: "The baseline is the cohort's last 50 judged sessions before those under test, and at least 20. \
        Sessions of a blocking finding stay out of it, so a long incident never becomes the norm. The finding \
        recovers after three sessions that are each within 2σ of that frozen baseline, and within 1σ on average.",
    judge,
};

/// One watched metric. Each basis that it is measured on has a baseline of its own.
struct Series<'a> {
    watch: Watch,
    tracks: Vec<(Option<&'a Basis>, Track)>,
    /// The track that the newest value went to.
    current: usize,
}

fn judge(history: &History<'_>, settings: &Settings) -> Judgement {
    let new_series = |watch| Series { watch, tracks: Vec::new(), current: 0 };
    let mut all: Vec<Series<'_>> = Watch::all(settings).into_iter().map(new_series).collect();
    let mut episodes: Vec<Episode> = Vec::new();
    // For each session, how many blocking episodes it is in, and how many of those are still open.
    let (mut quarantine, mut open) = (vec![0_usize; history.judged.len()], 0);

    for (index, session) in history.judged.iter().enumerate() {
        quarantine[index] = open;
        for at in 0..all.len() {
            let series = &mut all[at];
            let watch = series.watch;
            let Some((point, basis)) = watch.point(index, session) else { continue };
            series.current =
                series.tracks.iter().position(|(known, _)| *known == basis).unwrap_or_else(|| {
                    series.tracks.push((basis, Track::new(watch, &settings.baseline)));
                    series.tracks.len() - 1
                });
            let advance = |(known, track): &mut (Option<&Basis>, Track)| {
                if *known == basis {
                    track.push(point, &quarantine, history)
                } else {
                    track.pass_over(history)
                }
            };
            let changes: Vec<Change> = series.tracks.iter_mut().filter_map(advance).collect();
            for change in changes {
                match change {
                    Change::Opened { first } if watch.severity == Severity::Block => {
                        open += 1;
                        quarantine[first..=index].iter_mut().for_each(|count| *count += 1);
                        all.iter_mut()
                            .flat_map(|series| &mut series.tracks)
                            .for_each(|(_, track)| track.forget_from(first));
                    }
                    Change::Opened { .. } => {}
                    Change::Closed(episode) => {
                        if watch.severity == Severity::Block {
                            open -= 1;
                            quarantine[episode.last + 1..=index]
                                .iter_mut()
                                .for_each(|count| *count -= 1);
                        }
                        episodes.push(*episode);
                    }
                }
            }
        }
    }

    episodes.extend(
        all.iter()
            .flat_map(|series| &series.tracks)
            .filter_map(|(_, track)| track.open_episode(history)),
    );
    let standing = |series: &Series<'_>| {
        let (basis, track) = series.tracks.get(series.current)?;
        let relearning =
            !track.has_learnt() && series.tracks.iter().any(|(_, other)| other.has_learnt());
        Some(Standing { relearning, ..track.standing(*basis, history) })
    };
    Judgement {
        findings: incident::findings(SIGMA.name, episodes, history),
        standings: all.iter().filter_map(standing).collect(),
        breaches: all
            .iter()
            .flat_map(|series| &series.tracks)
            .filter_map(|(basis, track)| track.breach(*basis))
            .collect(),
    }
}
