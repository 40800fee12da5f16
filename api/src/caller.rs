//! Who is asking, and under which settings.

use driftgate_config::Judging;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How far the sender of events is trusted.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Sender {
    /// The store's own user, or the holder of an `admin` token.
    #[default]
    Owner,
    /// Anyone else who may send events.
    Agent,
}

/// On whose behalf requests are made. The default is the store's own user.
#[derive(Debug, Default, Clone)]
pub struct Caller {
    /// How far their events are trusted.
    pub sender: Sender,
    /// Their token has only the scope `read`, so their own assertions may add nothing to the ledger.
    pub is_read_only: bool,
    /// The id of the run that is waiting for the answers, if one is.
    pub run: Option<String>,
    /// Their own settings for judging, in place of the daemon's.
    pub settings: Option<Judging>,
}

impl From<Sender> for Caller {
    fn from(sender: Sender) -> Self {
        Self { sender, ..Self::default() }
    }
}

/// The body of a call to a daemon.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "{R}Call")]
pub struct Call<R> {
    /// The operation's arguments.
    pub request: R,
    /// The settings to judge by. Without them, the daemon's apply. The gate always uses the daemon's.
    #[serde(default)]
    pub settings: Option<Judging>,
    /// The call is passed on for an agent, so the token that it comes with does not vouch for it.
    #[serde(default)]
    pub relayed: bool,
}
