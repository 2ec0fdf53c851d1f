//! A message drives an agent, and the answer comes back.

use crate::rig::Rig;

#[tokio::test]
async fn text_arrives_as_typed() {
    let rig = Rig::scripted("").await;
    rig.ask("hello", "echo: hello").await;
    assert_eq!(rig.prompts(), ["hello"]);
    rig.finish();
}
