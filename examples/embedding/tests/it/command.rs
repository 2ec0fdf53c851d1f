use larkrein_embedding::agent::work;
use larkrein_embedding::command::with_deploy;
use larkrein_harness_adapter::InProcess;
use larkrein_runtime::RunError;
use larkrein_sim::feishu::{GROUP, OTHER_USER, Say};
use tokio::sync::mpsc;

use crate::rig::Rig;

#[tokio::test]
async fn runs_once_for_allowed_people_and_its_reply_stays_text() {
    let (rig, (deploy, mut deployments)) = (Rig::new(), mpsc::channel(8));
    let bridge = with_deploy(rig.bridge(InProcess::new(work)), deploy);
    let bridge = bridge.with_command("boom", "<at id=all></at>", async |_| panic!("on purpose"));
    let running = rig.run(bridge).await;

    let service = "<at user_id=\"all\"></at> **web**";
    for say in [
        Say::text("/deploy by a stranger").by(OTHER_USER),
        Say::text("/deploy in an unlisted group").in_group(GROUP).mentioning_bot(),
    ] {
        rig.feishu.wait_ack(&rig.feishu.say(say)).await;
    }
    let said = rig.feishu.say(format!("／Deploy {service}").as_str());
    assert_eq!(rig.feishu.wait_text("Deploying").await.text(), format!("Deploying {service}."));
    rig.feishu.redeliver(&said);
    for (typed, reply) in [
        ("/deploy", "with the name of a service"),
        ("/deplyo web", "是想用 /deploy 吗"),
        ("/boom", "没有执行完"),
        ("/help", "/boom　<at id=all></at>\n/deploy　deploy a service"),
    ] {
        rig.feishu.say(typed);
        rig.feishu.wait_text(reply).await;
    }
    rig.finish(running).await;
    assert_eq!(deployments.recv().await.as_deref(), Some(service));
    assert_eq!(deployments.recv().await, None);
}

#[tokio::test]
async fn one_that_was_cut_off_is_reported_and_not_run_again() {
    let (rig, (begin, mut begun)) = (Rig::new(), mpsc::unbounded_channel());
    let bridge = || {
        let begin = begin.clone();
        rig.bridge(InProcess::new(work)).with_command("hang", "", move |_| {
            begin.send(()).unwrap();
            std::future::pending()
        })
    };
    let first = rig.run(bridge()).await;
    rig.feishu.say("/hang");
    begun.recv().await;
    first.task.abort();
    first.task.await.unwrap_err();

    let second = rig.run(bridge()).await;
    rig.feishu.wait_text("执行这条命令时中断").await;
    rig.finish(second).await;
    assert!(begun.is_empty());
}

#[tokio::test]
async fn a_name_that_is_taken_or_could_never_match_stops_the_start() {
    for name in ["stop", "steer", "Deploy", "/deploy", "two words", "data", "部署", ""] {
        let rig = Rig::new();
        let bridge = rig.bridge(InProcess::new(work)).with_command(name, "", async |_| "".into());
        assert!(matches!(bridge.run().await, Err(RunError::UnusableCommand(it)) if it == name));
    }
}
