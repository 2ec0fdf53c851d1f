//! The demo: a tiny project with one bug, and scripts that really work on it.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use tokio::time::{sleep, timeout};

use super::turn::{Ran, Turn};

const README: &str = include_str!("sample/README.md");
const FILES: [(&str, &str); 3] = [
    ("README.md", README),
    ("check.sh", include_str!("sample/check.sh")),
    ("total.sh", include_str!("sample/total.sh")),
];
const CHART: &[u8] = include_bytes!("sample/sales.png");
const BUG: &str = "total=$((total + price + count))";
const FIX: &str = "total=$((total + price * count))";

/// Long enough for a person to see each step on the card.
const PACE: Duration = Duration::from_millis(700);
const SLOW_ROUNDS: usize = 40;
const SLOW_PACE: Duration = Duration::from_secs(3);

/// A prompt that the agent acts on in the sample project.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Suggestion {
    /// In Chinese.
    pub zh: &'static str,
    /// In English.
    pub en: &'static str,
}

const EXPLAIN: Suggestion =
    Suggestion { zh: "介绍一下这个项目", en: "Explain this project" };
const CHECK: Suggestion = Suggestion { zh: "运行检查", en: "Run the check" };
const REPAIR: Suggestion = Suggestion { zh: "修复失败的检查", en: "Fix the failing check" };
const WATCH: Suggestion =
    Suggestion { zh: "盯着文件两分钟", en: "Watch the files for two minutes" };
const PRICES: Suggestion =
    Suggestion { zh: "写一份很长的价目表", en: "Write a long price list" };
const ALL_PRICES: Suggestion =
    Suggestion { zh: "写一份超长的价目表", en: "Write a huge price list" };

/// What to try in the demo: reading, an approval, an edit, a task to steer, an answer in parts,
/// and one that comes as a file.
pub const SUGGESTIONS: [Suggestion; 6] = [EXPLAIN, CHECK, REPAIR, WATCH, PRICES, ALL_PRICES];

/// Writes the sample project into `dir`, which is made if it is missing. Its check, `sh check.sh`,
/// fails, and needs no program but a POSIX shell.
pub fn sample_project(dir: &Path) -> io::Result<()> {
    fs::create_dir_all(dir)?;
    fs::write(dir.join("sales.png"), CHART)?;
    FILES.iter().try_for_each(|(name, content)| fs::write(dir.join(name), content))
}

pub(super) fn is_sample(dir: &Path) -> bool {
    fs::read_to_string(dir.join("README.md")).is_ok_and(|readme| readme.starts_with(README))
}

pub(super) async fn play(turn: &mut Turn) -> io::Result<()> {
    let latest_words = turn.session.prompts.iter().rfind(|prompt| !prompt.trim().is_empty());
    // The path of an attachment says nothing about the language.
    let before_path = latest_words.and_then(|words| words.split('/').next());
    let chinese = before_path.is_none_or(|words| words.contains(|c| ('一'..='鿿').contains(&c)));
    let text = turn.prompt.text.to_lowercase();
    let asked = |it: &Suggestion| text.contains(it.zh) || text.contains(&it.en.to_lowercase());
    let mut demo = Demo { turn, chinese };
    let answer = match SUGGESTIONS.into_iter().find(asked) {
        Some(EXPLAIN) => demo.explain().await?,
        Some(CHECK) => demo.check().await?,
        Some(REPAIR) => demo.repair().await?,
        Some(WATCH) => demo.watch().await?,
        Some(PRICES) => demo.prices(100),
        Some(ALL_PRICES) => demo.prices(1000),
        _ => demo.introduce(),
    };
    turn.say(&answer);
    Ok(())
}

struct Demo<'a> {
    turn: &'a mut Turn,
    chinese: bool,
}

impl Demo<'_> {
    fn pick<T>(&self, zh: T, en: T) -> T {
        if self.chinese { zh } else { en }
    }

    async fn read(&mut self, file: &str) -> io::Result<String> {
        let content = self.turn.read(file)?;
        sleep(PACE).await;
        Ok(content)
    }

    async fn explain(&mut self) -> io::Result<String> {
        self.turn.say(self.pick("我先把文件读一遍。", "I will read the files first."));
        let roles = self.pick(
            ["说明", "用三个订单检查总价", "计算订单总价"],
            ["What this is", "Checks the totals of three orders", "Adds up an order"],
        );
        let (mut rows, mut source) = (String::new(), String::new());
        for ((file, _), role) in FILES.into_iter().zip(roles) {
            source = self.read(file).await?;
            rows += &format!("| `{file}` | {} | {role} |\n", source.lines().count());
        }
        let opening = self.pick(
            "这是一家**茶铺的收银脚本**。\n\n| 文件 | 行数 | 作用 |",
            "This is **the till of a tea shop**.\n\n| File | Lines | Purpose |",
        );
        let closing = match source.contains(BUG) {
            true => self.pick(
                format!("单价和数量被加在了一起，应该相乘。可以对我说“{}”。", REPAIR.zh),
                format!("It adds price and count where it should multiply. Try “{}”.", REPAIR.en),
            ),
            false => String::new(),
        };
        Ok(format!(
            "{opening}\n|---|--:|---|\n{rows}\n![sales.png](sales.png)\n\n```sh\n{source}```\n\n{closing}"
        ))
    }

    async fn check(&mut self) -> io::Result<String> {
        let reason =
            self.pick("看看三个订单的总价对不对", "See whether the three totals are right");
        let Some(Ran { passed, output }) = self.turn.run("sh check.sh", reason).await? else {
            let refused = self.pick(
                "你没有批准，所以我**没有运行**检查。",
                "You did not allow it, so I **did not run** the check.",
            );
            return Ok(refused.into());
        };
        let verdict = match passed {
            true => self.pick("检查**全部通过**。", "The check **passes**."),
            false => self.pick("检查**没有通过**。", "The check **fails**."),
        };
        let header =
            self.pick("| 结果 | 订单 | 应为 | 实为 |", "| Result | Order | Expected | Actual |");
        let rows: String = output.lines().map(|row| format!("| {row} |\n")).collect();
        Ok(format!("{verdict}\n\n{header}\n|---|---|--:|--:|\n{rows}"))
    }

    async fn repair(&mut self) -> io::Result<String> {
        let plan = self.pick(
            ["阅读检查和被测脚本", "修改 total.sh", "运行检查"],
            ["Read the check and the script", "Correct total.sh", "Run the check"],
        );
        self.turn.plan(&plan, 0);
        self.turn.say(self.pick("先看看检查期望什么。", "First, what does the check expect?"));
        self.read("check.sh").await?;
        let source = self.read("total.sh").await?;

        self.turn.plan(&plan, 1);
        let change = if source.contains(BUG) {
            let cause = self.pick(
                "`total.sh` 把单价和数量加在了一起，应该相乘。",
                "`total.sh` added price and count where it should multiply them.",
            );
            self.turn.say(cause);
            self.turn.write("total.sh", &source.replace(BUG, FIX))?;
            sleep(PACE).await;
            format!("{cause}\n\n```diff\n-{BUG}\n+{FIX}\n```")
        } else {
            self.pick(
                "那个错误已经不在了，我没有改动文件。",
                "The bug is gone, so I changed nothing.",
            )
            .into()
        };

        self.turn.plan(&plan, 2);
        let result = self.check().await?;
        self.turn.plan(&plan, 3);
        Ok(format!("{change}\n\n{result}"))
    }

    async fn watch(&mut self) -> io::Result<String> {
        self.turn.say(self.pick(
            "我会每三秒读一次 total.sh。随时可以点“停止”，或者再发一条消息并点“立即插话”。",
            "I will read total.sh every three seconds. Press Stop, or send a message and press Steer now.",
        ));
        let (mut last, mut changes) = (self.turn.read("total.sh")?, 0);
        for _ in 0..SLOW_ROUNDS {
            if let Ok(Some(words)) = timeout(SLOW_PACE, self.turn.steering.recv()).await {
                return Ok(self.pick(
                    format!("你中途说了“{words}”，所以我不再盯了。`total.sh` 变了 {changes} 次。"),
                    format!("You said “{words}”, so I stopped. Changes to `total.sh`: {changes}."),
                ));
            }
            let now = self.turn.read("total.sh")?;
            changes += usize::from(now != last);
            last = now;
        }
        Ok(self.pick(
            format!("两分钟里 `total.sh` 变了 {changes} 次。"),
            format!("Changes to `total.sh` in two minutes: {changes}."),
        ))
    }

    /// More tables and bytes than one Feishu card holds.
    fn prices(&self, most_cups: usize) -> String {
        let teas = self.pick(
            ["龙井", "碧螺春", "铁观音", "大红袍", "普洱", "祁门红茶", "白毫银针", "茉莉花茶"],
            ["Longjing", "Biluochun", "Oolong", "Red Robe", "Pu'er", "Keemun", "White", "Jasmine"],
        );
        let header = self.pick("| 杯数 | 总价 | 命令 |", "| Cups | Total | Command |");
        let mut list = String::from(self.pick("# 价目表\n", "# Price list\n"));
        for (price, tea) in (12..).step_by(3).zip(teas) {
            list += &format!("\n## {tea}\n\n{header}\n|--:|--:|---|\n");
            for count in 1..=most_cups {
                list +=
                    &format!("| {count} | ¥{} | `sh total.sh {price}x{count}` |\n", price * count);
            }
        }
        list + self.pick("\n价目表到此结束。", "\nThat is the whole list.")
    }

    fn introduce(&self) -> String {
        let pictures =
            self.turn.prompt.images.iter().map(|(kind, size)| (kind.clone(), *size as u64));
        let mut answer = String::new();
        for (name, size) in
            pictures.chain(files_named(&self.turn.prompt.text, &self.turn.session.cwd))
        {
            answer += &self.pick(
                format!("已收到 `{name}`，{size} 字节。\n\n"),
                format!("I received `{name}`, {size} bytes.\n\n"),
            );
        }
        if self.turn.prompt.text.contains("\n> ") {
            let heading = self.pick("我收到的内容：", "This is what I was given:");
            answer += &format!("{heading}\n\n{}\n\n", self.turn.prompt.text);
        }
        answer += self.pick(
            "我是一个**按脚本行事的演示智能体**，背后没有模型。我能做这些事：\n",
            "I am a **scripted agent** for this demo, with no model behind me. I can do these:\n",
        );
        answer.extend(SUGGESTIONS.map(|it| format!("\n- {}", self.pick(it.zh, it.en))));
        answer
    }
}

/// The name and size of each file whose path is in `text`, which is how attachments arrive.
fn files_named(text: &str, cwd: &Path) -> Vec<(String, u64)> {
    let file = |path: &str| {
        let size = fs::metadata(cwd.join(path)).ok().filter(fs::Metadata::is_file)?.len();
        Some((Path::new(path).file_name()?.to_str()?.to_owned(), size))
    };
    // A path may hold spaces, so it ends wherever that names a file.
    let in_line = |line: &str| {
        let slash = line.find('/')?;
        let word = line.get(..slash)?.rsplit([' ', '：', '`', '(', '[']).next()?;
        let rest = line.get(slash - word.len()..)?;
        let ends = rest.char_indices().map(|(at, c)| at + c.len_utf8()).take(512);
        ends.filter_map(|end| file(rest.get(..end)?)).last()
    };
    text.lines().take(100).filter_map(in_line).collect()
}
