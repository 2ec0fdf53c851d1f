//! The contract of the port, against the stand-in.

use futures_util::FutureExt;
use larkrein_contract::chat::{Fixture, check};
use larkrein_core::MessageId;
use larkrein_sim::feishu::{Message, Say};

use crate::rig::Rig;

impl Fixture for Rig {
    fn writes(&self, text: &str) {
        self.sim.say(text);
    }

    fn attaches(&self, name: &str, bytes: &[u8]) {
        self.sim.say(Say::file(name, bytes));
    }

    fn is_acknowledged(&self, message: &MessageId) -> bool {
        self.sim.wait_ack(message.as_str()).now_or_never() == Some(200)
    }

    fn redelivers(&self) {
        self.sim.redeliver_unacknowledged();
    }

    fn sees(&self) -> Vec<String> {
        let seen = |message: &Message| match message.resources.first() {
            Some(file) => String::from_utf8_lossy(&file.bytes).into_owned(),
            None => message.text().to_owned(),
        };
        self.sim.sent().iter().map(|message| seen(message)).collect()
    }
}

#[tokio::test]
async fn feishu_keeps_the_contract() {
    let rig = Rig::new();
    check(&*rig.chat, &rig).await;
}
