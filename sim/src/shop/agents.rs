//! The example's agents, with a script in place of a model. Every call really goes to the guard.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use reqwest::{Client, Method};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::feishu::world::secret;

const ORDER: &str = r#"{"order_id": "A100001"}"#;
const CUSTOMER: &str = r#"{"customer_id": "C1001"}"#;
/// Calls that need no approval. The last [`TROUBLED`] fail or are refused.
const ROUTINE: [(&str, &str, &str); 14] = [
    ("order_agent", "query_order", ORDER),
    ("order_agent", "query_order", r#"{"order_id": "A100002"}"#),
    ("after_sale_agent", "query_order", ORDER),
    ("order_agent", "list_orders", CUSTOMER),
    ("order_agent", "query_customer", CUSTOMER),
    ("logistics_agent", "track_shipment", ORDER),
    ("knowledge_agent", "search_knowledge", r#"{"query": "return"}"#),
    ("after_sale_agent", "search_knowledge", r#"{"query": "seven days"}"#),
    ("after_sale_agent", "query_refund", ORDER),
    ("order_agent", "query_order", r#"{"order_id": "A999999"}"#),
    ("order_agent", "query_order", r#"{"order_id": "../admin"}"#),
    ("knowledge_agent", "query_customer", CUSTOMER),
    ("order_agent", "export_customers", "{}"),
    (
        "after_sale_agent",
        "create_refund",
        r#"{"order_id": "A100002", "amount": 2499, "reason": "?"}"#,
    ),
];
const TROUBLED: usize = 5;
const PACE: Duration = Duration::from_secs(3);

/// The callers of a guard that has the [`Shop`](super::Shop)'s manifest.
#[derive(Clone)]
pub struct ShopAgents {
    client: Client,
    guard_url: String,
    keys: BTreeMap<String, String>,
}

impl ShopAgents {
    /// Whose keys they need: the agents', and that of the approver who decided the history.
    pub const HOLDERS: [&str; 5] =
        ["order_agent", "after_sale_agent", "logistics_agent", "knowledge_agent", "manager"];

    /// `keys` has one for each of the [`HOLDERS`](Self::HOLDERS).
    pub fn new(guard_url: String, keys: BTreeMap<String, String>) -> Self {
        Self {
            client: crate::plain_client().build().expect("a plain HTTP client"),
            guard_url,
            keys,
        }
    }

    /// Where approvers sign in.
    pub fn console_url(&self) -> String {
        format!("{}/console", self.guard_url)
    }

    async fn send(&self, method: Method, who: &str, path: &str, body: String) -> Option<Value> {
        let request = self.client.request(method, format!("{}/{path}", self.guard_url));
        let request = request.bearer_auth(self.keys.get(who)?).body(body);
        // Without a key of its own, a second refund would get the answer of the first.
        let is_refund = path.ends_with("create_refund");
        let request = if is_refund { request.header("idempotency-key", secret()) } else { request };
        request.send().await.ok()?.json().await.ok()
    }

    async fn call(&self, (agent, tool, arguments): (&str, &str, &str)) -> Option<Value> {
        self.send(Method::POST, agent, &format!("tools/{tool}"), arguments.to_owned()).await
    }

    /// Asks for a refund, which waits for an approver, and gives the guard's answer.
    pub async fn refund(&self, reason: &str) -> Option<Value> {
        let arguments = json!({"order_id": "A100001", "amount": 50, "reason": reason});
        self.call(("after_sale_agent", "create_refund", &arguments.to_string())).await
    }

    async fn decide_next(&self, decision: &str) -> Option<Value> {
        loop {
            let waiting = self.send(Method::GET, "manager", "approvals", String::new()).await?;
            if let Some(id) = waiting.as_array()?.first().and_then(|it| it["approval_id"].as_str())
            {
                let body = json!({"decision": decision}).to_string();
                return self.send(Method::POST, "manager", &format!("approvals/{id}"), body).await;
            }
            sleep(Duration::from_millis(20)).await;
        }
    }

    /// Makes every routine call, then one that is rejected and one that is allowed.
    pub async fn make_history(&self) {
        join_all(ROUTINE.map(|call| self.call(call))).await;
        for (decision, call) in [
            ("deny", ("logistics_agent", "query_order", ORDER)),
            (
                "allow",
                (
                    "logistics_agent",
                    "change_address",
                    r#"{"order_id": "A100001", "address": "幸福路 2 号"}"#,
                ),
            ),
        ] {
            let deciding = async {
                self.decide_next(decision).await?;
                std::future::pending::<Option<()>>().await
            };
            tokio::select! {
                _ = self.call(call) => {}
                _ = deciding => {}
            }
        }
    }

    /// For ever: a routine call every few seconds.
    pub async fn keep_busy(&self) {
        loop {
            sleep(PACE).await;
            // Any more trouble than this would set off the guard's alerts.
            let choices = ROUTINE.len() - if fastrand::u8(..4) == 0 { 0 } else { TROUBLED };
            self.call(ROUTINE[fastrand::usize(..choices)]).await;
        }
    }
}
