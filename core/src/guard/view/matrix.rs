//! Who may call what. Only the cells of one page are worked out.

use super::{Paged, name_filter};
use crate::guard::{Caller, Manifest, Tool};

const TOOLS_ON_A_PAGE: usize = 40;
const AGENTS_ON_A_PAGE: usize = 8;

/// On what terms an agent may call a tool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    /// How many people must allow every call.
    pub approvals: usize,
    /// Whether an `ask_when` puts some calls to a person, though `approvals` is 0.
    pub sometimes_asks: bool,
    /// Whether a `when` on the arguments or the time can refuse a call.
    pub is_conditional: bool,
    /// The grants and their conditions, as the manifest has them.
    pub rule: String,
}

/// One page of tools against one page of agents.
pub struct Matrix<'a> {
    /// The rows.
    pub tools: Paged<&'a Tool>,
    /// The columns.
    pub agents: Paged<&'a str>,
}

impl Manifest {
    /// Each of `tools` and `agents` is what was typed to filter by name, and a page's number.
    pub fn matrix(&self, tools: (&str, usize), agents: (&str, usize)) -> Matrix<'_> {
        let (is_row, is_column) = (name_filter(tools.0), name_filter(agents.0));
        let rows = self.tools().map(|tool| &**tool).filter(|tool| is_row(tool.name()));
        let columns = self.agents().filter(|agent| is_column(agent));
        Matrix {
            tools: Paged::new(rows.collect(), tools.1, TOOLS_ON_A_PAGE),
            agents: Paged::new(columns.collect(), agents.1, AGENTS_ON_A_PAGE),
        }
    }

    /// `None` if no call of `tool` by `agent` could pass.
    pub fn access(&self, agent: &str, tool: &Tool) -> Option<Access> {
        let grants = self.possible_grants(&Caller::new(agent), tool);
        let approvals = tool.approvals_needed().max(self.crossing(agent, tool).is_some().into());
        if grants.is_empty() || (approvals > 0 && self.approvers_of(tool).len() < approvals) {
            return None;
        }
        let ask_when = tool.ask_when.as_ref().filter(|_| approvals == 0);
        let rules = grants.iter().map(|grant| {
            let conditions = grant.conditions.iter().map(|it| format!(", when: {}", it.source));
            grant.rule.clone() + &conditions.collect::<String>()
        });
        let rules = rules.chain(ask_when.map(|it| format!("ask_when: {}", it.source)));
        Some(Access {
            approvals,
            sometimes_asks: ask_when.is_some(),
            is_conditional: grants.iter().all(|it| it.conditions.iter().any(|it| it.varies())),
            rule: rules.collect::<Vec<_>>().join("; "),
        })
    }
}
