//! The live rules, which judge one run as it goes. Each warns once before it halts.

mod attempt;
mod budget;
mod cycle;
mod daily;
mod missed_edit;
mod objection;
mod registry;
mod repetition;
mod replay;
mod rule;
mod same_failure;
mod settings;
mod trail;

pub use self::budget::{BUDGETS, Budgets, Spent, UNPRICED};
pub use self::daily::{DAILY_BUDGETS, DailyBudgets, Today};
pub use self::objection::Objection;
pub use self::registry::LOOP_RULES;
pub use self::replay::{Objected, replay};
pub use self::rule::LoopRule;
pub use self::settings::{BudgetSettings, LoopSettings};
pub use self::trail::Trails;
