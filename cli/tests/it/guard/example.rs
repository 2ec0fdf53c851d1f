//! `examples/customer-service`, started by its own script and called the way Dify's source does.

use std::fs;
use std::path::Path;

use larkrein_sim::feishu::Tap;
use serde_json::{Value, json};

use super::rig::{Guard, Reply};
use crate::rig::{BINARY, eventually};

/// Imports the agent's document, keeping only what Dify keeps, and calls one operation.
async fn as_dify(guard: &Guard, agent: &str, tool: &str, filled: Value) -> Reply {
    let document = guard.get(agent, "openapi.json").await.json;
    assert!(document["info"].is_object() && !document.to_string().contains("$ref"));
    let mut paths = document["paths"].as_object().unwrap().iter();
    let (path, item) = paths.find(|(_, item)| item["post"]["operationId"] == tool).unwrap();
    assert!(item["post"]["description"].is_string());
    let properties =
        item["post"]["requestBody"]["content"]["application/json"]["schema"]["properties"]
            .as_object();
    let sent = properties.unwrap().iter().filter_map(|(name, property)| {
        let value = filled.get(name).or(property.get("default"))?;
        Some((name.clone(), value.as_f64().map_or(value.clone(), Value::from)))
    });
    let request =
        guard.client.post(format!("{}{path}", document["servers"][0]["url"].as_str().unwrap()));
    Reply::to(
        request
            .header("authorization", format!("Bearer Bearer {}", guard.keys[agent]))
            .json(&sent.collect::<Value>()),
    )
    .await
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn the_example_runs_and_a_refund_is_approved_from_a_card() {
    let mut guard = Guard::new("", &[]).await;
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    for name in ["run.sh", "backend.mjs", "shop.json", "tools.yaml", "larkrein.toml"] {
        let text =
            fs::read_to_string(Path::new("../examples/customer-service").join(name)).unwrap();
        let text = (text.replace("7310", "0").replace("7311", &port.to_string()))
            .replace("oncall: {}", "oncall: { open_id: ou_oncall }")
            .replace(
                "# [feishu]",
                &format!("[feishu]\nbase_url = '{}'", guard.rig.feishu.base_url()),
            );
        fs::write(guard.rig.path(name), text).unwrap();
    }
    // Should the test fail, `timeout` still ends the script and what it started.
    let mut script = tokio::process::Command::new("timeout");
    script
        .args(["300", "sh"])
        .arg(guard.rig.path("run.sh"))
        .envs(&guard.rig.env)
        .env("LARKREIN", BINARY);
    guard.start_with(script).await;
    for file in fs::read_dir(guard.rig.path("state/keys")).unwrap().map(Result::unwrap) {
        let key = fs::read_to_string(file.path()).unwrap().trim().to_owned();
        guard.keys.insert(file.file_name().into_string().unwrap(), key);
    }
    eventually("the shop", async || std::net::TcpStream::connect(("127.0.0.1", port)).ok()).await;
    let checked = guard.json(&["policy", "check"]).await;
    let count = |effect| {
        checked["tools"].as_array().unwrap().iter().filter(|it| it["side_effect"] == effect).count()
    };
    assert_eq!(
        (["readonly", "mutating", "dangerous"].map(count), &checked["warnings"]),
        ([8, 3, 1], &json!([]))
    );

    let (order, customer) = (json!({"order_id": "A100001"}), json!({"customer_id": "C1001"}));
    for (agent, tool, arguments, expected) in [
        ("order_agent", "query_order", &order, "到了打[phone:"),
        ("order_agent", "list_orders", &customer, "[bank_card:"),
        ("order_agent", "query_customer", &customer, "[id_number:"),
        ("logistics_agent", "track_shipment", &order, "out for delivery"),
        ("logistics_agent", "query_courier", &order, "13900139000"),
        ("knowledge_agent", "search_knowledge", &json!({"query": "return"}), "Returns"),
        ("knowledge_agent", "read_article", &json!({"article_id": 1}), "seven days"),
        (
            "after_sale_agent",
            "create_refund",
            &json!({"order_id": "A100002", "amount": 2499, "reason": ""}),
            "denied",
        ),
    ] {
        let reply = as_dify(&guard, agent, tool, arguments.clone()).await;
        assert!(reply.json.to_string().contains(expected), "{tool}: {reply:?}");
    }
    assert_eq!(
        guard.get("knowledge_agent", "openapi.json").await.json["paths"].as_object().unwrap().len(),
        2
    );
    assert_eq!(guard.call("order_agent", "export_customers", json!({})).await.status(), "denied");

    let refund = json!({"order_id": "A100001", "amount": 50, "reason": "漏水 <at id=all></at>"});
    let approve = async {
        let card = guard.rig.feishu.wait_button("允许").await;
        assert!(
            card.text().contains("create_refund") && card.text().contains("漏水 <at id=all></at>")
        );
        guard.rig.feishu.wait_connected().await;
        guard.rig.feishu.tap(&card, Tap::button("允许").by("ou_oncall")).await;
        guard.rig.updated(&card, "已允许").await;
    };
    let (refunded, ()) =
        tokio::join!(as_dify(&guard, "after_sale_agent", "create_refund", refund), approve);
    assert_eq!(refunded.json["refund_id"], "R1");
    guard.run(&["rollback", refunded.trace()]).await;
    assert_eq!(
        as_dify(&guard, "after_sale_agent", "query_refund", order).await.json[0]["status"],
        "cancelled"
    );
    guard.run(&["audit", "verify"]).await;
    guard.rig.terminate().await;
    guard.rig.finish();
}
