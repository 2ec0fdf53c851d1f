//! Dify's code nodes, with interpreters that are not the system's.

use larkrein_sim::peers;
use serde_json::{Value, json};

use super::rig::{Guard, Reply};

async fn run(guard: &Guard, who: &str, language: &str, code: &str) -> Reply {
    let body = json!({"language": language, "code": code, "preload": "", "enable_network": true});
    Reply::to(guard.post(who, "v1/sandbox/run", body)).await
}

/// What Dify makes of a reply: the text between the markers, or the node's error.
fn node_result(reply: &Reply) -> Result<&str, &str> {
    assert_eq!(reply.code, 200);
    let [stdout, error] = ["stdout", "error"].map(|key| reply.json["data"][key].as_str().unwrap());
    match (reply.json["code"].as_i64().unwrap(), error) {
        (0, "") => Ok(stdout.split("<<RESULT>>").nth(1).unwrap()),
        (0, error) => Err(error),
        _ => Err(reply.json["message"].as_str().unwrap()),
    }
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn code_nodes_run_under_the_manifest_and_their_results_stay_json() {
    super::sandbox::need_root();
    let (python, node) = (peers::python_with_jinja(), peers::recent_node());
    let manifest = format!(
        r#"
agents: {{ stranger: {{}} }}
approvers: {{ oncall: {{}} }}
tools:
  - name: code_node
    side_effect: readonly
    allowed_agents: [dify]
    ask_when: args.code.contains('delicate')
    timeout_ms: 100000
    max_reply_kb: 4
    code: {{ python3: {python:?}, nodejs: {node:?} }}
"#
    );
    let mut guard = Guard::started(&manifest, &["dify", "stranger", "oncall"]).await;

    let data = r#"{"phone": 13800138000, "password": "hunter22", "at": 1735689600123, "名": "值"}"#;
    let python = format!(
        "{}import json, sys\nprint('a warning', file=sys.stderr)\nprint('chatter')\n\
         print('<<RESULT>>' + json.dumps({data}, indent=4) + '<<RESULT>>')",
        "# inputs make a program long\n".repeat(10_000)
    );
    let node = format!("console.log(`<<RESULT>>${{JSON.stringify({data})}}<<RESULT>>`)");
    for (language, code) in [("python3", python), ("nodejs", node)] {
        let reply = run(&guard, "dify", language, &code).await;
        let result: Value = serde_json::from_str(node_result(&reply).unwrap()).unwrap();
        assert!(result["phone"].as_str().unwrap().starts_with("[phone:"), "{result}");
        assert!(result["password"].as_str().unwrap().starts_with("[secret:"), "{result}");
        assert_eq!((&result["at"], &result["名"]), (&json!(1_735_689_600_123_u64), &json!("值")));
        let story = guard.json(&["audit", "show", reply.trace()]).await;
        assert_eq!(
            (&story[0]["tool"], &story[0]["masked"]["phone"]),
            (&json!("code_node"), &json!(1))
        );
    }
    let odd = "print('<<RESULT>>[NaN, -Infinity, 13800138000]<<RESULT>>')";
    let reply = run(&guard, "dify", "python3", odd).await;
    assert!(node_result(&reply).unwrap().starts_with(r#"[NaN, -Infinity, "[phone:"#), "{reply:?}");
    let template = "import jinja2, socket\nsocket.gethostbyname('localhost')\n\
        print('<<RESULT>>' + jinja2.Template('你好 {{ a }}').render(a=1) + '<<RESULT>>')";
    assert_eq!(node_result(&run(&guard, "dify", "python3", template).await), Ok("你好 1"));

    let online = format!("import urllib.request\nurllib.request.urlopen('{}')", guard.api.url);
    for (who, language, code, cause) in [
        ("dify", "python3", "1 / 0", "ZeroDivisionError"),
        ("dify", "python3", &*online, "Connection refused"),
        ("dify", "python3", "print('<<RESULT>>' + 'x ' * 5000 + '<<RESULT>>')", "max_reply_kb"),
        ("dify", "nodejs", "// delicate", "waits for 1 more approval"),
        ("dify", "ruby", "1", "python3 or nodejs"),
        ("stranger", "python3", "1", "not one of this agent's tools"),
    ] {
        let reply = run(&guard, who, language, code).await;
        assert!(node_result(&reply).is_err_and(|error| error.contains(cause)), "{reply:?}");
    }
    assert_eq!(run(&guard, "dify-sandbox", "python3", "1").await.code, 401);
    guard.rig.terminate().await;
}
