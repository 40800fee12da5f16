//! What the targets share: a sink that takes events all the way to a session's metrics.

use std::sync::LazyLock;

use driftgate_analysis::prices::Prices;
use driftgate_analysis::reduce::Reducer;
use driftgate_analysis::sources::reconcile;
use driftgate_analysis::trajectory::Trajectory;
use driftgate_collector::FileSink;
use driftgate_collector::otlp::{ResourceSink, ResourceSummary};
use driftgate_model::SessionKey;
use driftgate_model::batch::{Chunk, Lineage, Source, UserAttributes};
use driftgate_model::event::{Event, Sink};
use driftgate_model::fact::Fact;

static REDUCER: LazyLock<Reducer> = LazyLock::new(Reducer::default);
static PRICES: LazyLock<Prices> = LazyLock::new(Prices::default);

#[derive(Default)]
pub struct FactSink(Vec<Fact>);

impl FactSink {
    pub fn take(&mut self, event: Event<'_>) {
        self.0.push(REDUCER.reduce(event));
    }

    pub fn measure(self, source: Source) {
        let facts = reconcile(vec![Chunk { source, facts: self.0 }]);
        let trajectory = Trajectory::new(facts, &Default::default(), &PRICES);
        let (key, user_attributes) = (SessionKey::default(), UserAttributes::default());
        let session =
            driftgate_analysis::summarize(key, &trajectory, user_attributes, vec![source], None);
        assert!(session.is_none_or(|session| session.started_at <= session.ended_at));
    }
}

impl Sink for FactSink {
    fn event(&mut self, _: &SessionKey, event: Event<'_>) {
        self.take(event);
    }

    fn lineage(&mut self, _: &SessionKey, _: Lineage) {}

    fn part_of(&mut self, _: &SessionKey, _: &SessionKey) {}
}

impl FileSink for FactSink {
    fn moves_to(&mut self, _: &SessionKey, _: &SessionKey) {}

    fn give(&mut self, _: &SessionKey, _: &UserAttributes) {}
}

impl ResourceSink for FactSink {
    fn moves_to(&mut self, _: &SessionKey, _: &SessionKey) {}

    fn end_resource(&mut self, _: ResourceSummary) {}
}
