//! What the tests of work from a phone share.

use std::fs;
use std::process::Command;
use std::sync::Arc;

use larkrein_sim::feishu::{Message, Say};

use crate::rig::Rig;

/// A whole picture of one pixel.
pub(crate) const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0\
    \x1f\x15\xc4\x89\0\0\0\rIDATx\xdac\xfc\xcf\xc0P\x0f\0\x04\x85\x01\x80\x84\xa9\x8c!\
    \0\0\0\0IEND\xaeB`\x82";

/// Put together at run time, so that scanners find none in this file.
pub(crate) fn api_key() -> String {
    format!("sk-{}", "q7Lm2Xw9Rt4Zk8Vb".repeat(2))
}

/// The bytes of a file or picture message.
pub(crate) fn content(message: &Message) -> &[u8] {
    &message.resources[0].bytes
}

impl Rig {
    /// Writes a file in the default workspace.
    pub(crate) fn put(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.workspace().join(name);
        fs::create_dir_all(path.parent().expect("it is in a folder")).expect("a writable folder");
        fs::write(path, bytes).expect("a writable folder");
    }

    /// The text of a file in the default workspace, if it is there.
    pub(crate) fn text_of(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.workspace().join(name)).ok()
    }

    /// Runs git in the default workspace, as its user would.
    pub(crate) fn user_git(&self, arguments: &str) -> String {
        let mut git = Command::new("git");
        git.env_clear().envs(&self.env).current_dir(self.workspace());
        git.args(["--no-optional-locks", "-c", "user.name=Dev", "-c", "user.email=d@example.test"]);
        let output = git.args(arguments.split(' ')).output().expect("git is installed");
        assert!(output.status.success(), "git {arguments}: {output:?}");
        String::from_utf8(output.stdout).expect("git prints UTF-8")
    }

    /// Sends a prompt, and gives its card once that says Done.
    pub(crate) async fn task_done(&self, prompt: impl Into<Say>) -> Arc<Message> {
        self.titled(&self.feishu.say(prompt), "Done").await
    }

    /// Waits for a file or picture of the bot's, later than the message with id `earlier`.
    pub(crate) async fn media(&self, earlier: &str) -> Arc<Message> {
        self.feishu.wait_after(earlier, |it| matches!(it.kind.as_str(), "file" | "image")).await
    }
}
