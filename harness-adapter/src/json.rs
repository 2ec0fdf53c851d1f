//! Lenient reading of the JSON that agents send.

use larkrein_core::ports::PlanState;
use serde_json::Value;

/// The string, or an empty one for anything else.
pub(crate) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The array's items, or none for anything else.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// dsh and ACP name the states of a plan's entry alike.
pub(crate) fn plan_state(entry: &Value) -> PlanState {
    match string(&entry["status"]) {
        "completed" => PlanState::Done,
        "in_progress" => PlanState::Active,
        _ => PlanState::Pending,
    }
}
