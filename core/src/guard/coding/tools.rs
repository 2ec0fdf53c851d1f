//! What the tools of Claude Code, Codex, dsh and ACP agents do, told from their names and arguments.

use std::path::Path;

use serde_json::Value;
use url::Url;

use super::Action;
use super::deed::{Access, Deed, Survey};

const PATH_KEYS: [&str; 7] =
    ["file_path", "filePath", "filepath", "path", "notebook_path", "absolute_path", "dir_path"];
const FOLDER_KEYS: [&str; 4] = ["workdir", "cwd", "directory", "dir_path"];
/// Tools that plan, ask, wait or delegate. The calls of a delegate come to the rules one by one.
const BOOKKEEPING: &str = "Agent AskUserQuestion BashOutput EnterPlanMode ExitPlanMode KillBash \
    KillShell ListMcpResourcesTool SendMessage Skill Task TaskCreate TaskGet TaskList TaskOutput \
    TaskStop TaskUpdate TodoRead TodoWrite ToolSearch WebSearch acp:think ask_user_question \
    close_agent create_goal exit_plan_mode get_goal interrupt_agent job_kill job_list job_output \
    list_agents list_mcp_resource_templates list_mcp_resources list_subagent_models ralph \
    request_user_input send_input send_message skill spawn_agent spawn_teammate subagent \
    subagent_fork team_task_create team_task_get team_task_list team_task_update terminal_close \
    terminal_list terminal_read todo_write update_goal update_plan wait_agent web_search";

#[derive(Clone, Copy)]
enum Kind {
    Shell,
    Files(Access),
    Patch,
    Fetch,
    Bookkeeping,
    Unknown,
}

fn kind(tool: &str, input: &Value) -> Kind {
    match tool {
        "Bash" | "bash" | "shell" | "shell_command" | "exec_command" | "acp:execute" => Kind::Shell,
        "Glob" | "glob" | "LS" => Kind::Files(Access::Look),
        "Read" | "read" | "read_image" | "view_image" | "NotebookRead" | "present" | "acp:read" => {
            Kind::Files(Access::Read)
        }
        "Grep" | "grep" | "acp:search" => Kind::Files(Access::Search),
        "str_replace_editor" if input["command"] == "view" => Kind::Files(Access::Read),
        "Edit" | "edit" | "MultiEdit" | "NotebookEdit" | "Write" | "write" | "acp:edit"
        | "str_replace_editor" => Kind::Files(Access::Write),
        "acp:delete" | "acp:move" => Kind::Files(Access::Delete),
        "apply_patch" => Kind::Patch,
        "WebFetch" | "web_fetch" | "acp:fetch" => Kind::Fetch,
        _ if BOOKKEEPING.split(' ').any(|it| it == tool) => Kind::Bookkeeping,
        _ => Kind::Unknown,
    }
}

fn texts<'a>(input: &'a Value, keys: &'a [&str]) -> impl Iterator<Item = &'a str> {
    keys.iter().filter_map(|key| input[key].as_str())
}

/// A command is one text, or a list of words.
fn command(input: &Value) -> Option<String> {
    let quoted = |word: &Value| Some(format!("'{}'", word.as_str()?.replace('\'', r"'\''")));
    match (&input["command"], &input["cmd"]) {
        (Value::String(text), Value::Null) | (Value::Null, Value::String(text)) => {
            Some(text.clone())
        }
        (Value::Array(words), Value::Null) => {
            Some(words.iter().map(quoted).collect::<Option<Vec<_>>>()?.join(" "))
        }
        _ => None,
    }
}

fn paths<'a>(call: &'a Value, input: &'a Value) -> Vec<&'a str> {
    let lists = [&call["locations"], &call["content"], &input["files"]];
    let entries = lists.into_iter().filter_map(Value::as_array).flatten();
    let mut paths: Vec<_> = entries.chain([input]).flat_map(|it| texts(it, &PATH_KEYS)).collect();
    for (path, change) in input["changes"].as_object().into_iter().flatten() {
        paths.extend([path.as_str()].into_iter().chain(change["move_path"].as_str()));
    }
    paths.extend(texts(input, &["source", "destination"]));
    paths.sort_unstable();
    paths.dedup();
    paths
}

impl Survey<'_> {
    /// Notes the deeds of `action`, and returns what to show of it.
    pub(super) fn action(&mut self, Action { tool, input: call, cwd, .. }: Action<'_>) -> String {
        let input = if tool.starts_with("acp:") { &call["rawInput"] } else { call };
        let kind = kind(tool, input);
        self.note(Deed::Call { tool: tool.to_owned(), is_known: !matches!(kind, Kind::Unknown) });
        if !cwd.is_absolute() {
            self.unclear("no working folder");
        }
        let whole = || if input.is_null() { call } else { input }.to_string();
        let shown = match kind {
            Kind::Shell => self.command(input, cwd),
            Kind::Files(access) => {
                self.files(access, paths(call, input), input, cwd).map(|paths| {
                    if access < Access::Write { paths } else { format!("{paths}\n{}", whole()) }
                })
            }
            Kind::Patch => (input.as_str().into_iter())
                .chain(texts(input, &["command", "patch", "input", "patchText"]))
                .next()
                .filter(|patch| self.patch(patch, cwd))
                .map(str::to_owned),
            Kind::Fetch => input["url"].as_str().filter(|url| self.fetch(url)).map(str::to_owned),
            Kind::Bookkeeping => Some(whole()),
            Kind::Unknown => {
                paths(call, input).iter().for_each(|path| self.touch(Access::Read, cwd, path));
                Some(whole())
            }
        };
        shown.unwrap_or_else(|| {
            self.unclear("arguments of an unknown form");
            whole()
        })
    }

    fn command(&mut self, input: &Value, cwd: &Path) -> Option<String> {
        let command = command(input)?;
        let folder = texts(input, &FOLDER_KEYS).next().map(|folder| cwd.join(folder));
        self.shell(&command, folder.as_deref().unwrap_or(cwd));
        Some(match folder.filter(|folder| folder != cwd) {
            Some(folder) => format!("# in {folder:?}\n{command}"),
            None => command,
        })
    }

    fn files(
        &mut self,
        access: Access,
        mut paths: Vec<&str>,
        input: &Value,
        cwd: &Path,
    ) -> Option<String> {
        if paths.is_empty() && matches!(access, Access::Look | Access::Search) && input.is_object()
        {
            paths.push(".");
        }
        for path in &paths {
            self.touch(access, cwd, path);
            // A search that singles out files by name reads those.
            for name in texts(input, &["glob", "include"]).filter(|_| access == Access::Search) {
                for name in [name, &name.replace('*', "")] {
                    self.touch(Access::Read, cwd, &format!("{path}/{name}"));
                }
            }
        }
        for patch in texts(input, &["patchText", "patch"]) {
            self.patch(patch, cwd);
        }
        (!paths.is_empty()).then(|| paths.join("\n"))
    }

    /// Whether `patch`, in the format of `apply_patch`, names any file.
    fn patch(&mut self, patch: &str, cwd: &Path) -> bool {
        let headers =
            patch.lines().filter_map(|it| it.trim().strip_prefix("*** ")?.split_once(':'));
        let mut names_any = false;
        for (verb, path) in headers {
            match verb {
                "Add File" | "Update File" | "Move to" => {
                    self.touch(Access::Write, cwd, path.trim())
                }
                "Delete File" => self.touch(Access::Delete, cwd, path.trim()),
                _ => self.unclear("a patch of an unknown form"),
            }
            names_any = true;
        }
        names_any
    }

    /// Whether `url` is one of the web.
    fn fetch(&mut self, url: &str) -> bool {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let host = url.as_ref().and_then(Url::host_str);
        host.map(|host| self.note(Deed::Fetch { host: host.trim_end_matches('.').to_owned() }))
            .is_some()
    }
}
