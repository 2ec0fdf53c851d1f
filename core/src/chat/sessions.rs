//! `/new`, `/ls`, `/use` and `/release`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::inbox::Chats;
use super::menu::{Group, Item, Kind, Menu};
use super::order::{Asked, Job, Next, fault_words};
use super::row::{Listed, Order};
use crate::delivery::Cx;
use crate::machine::{AgentOp, Env, Returned, Value};
use crate::ports::{AgentLink, SessionInfo};
use crate::render::base_name;
use crate::{AgentName, Body};

/// Keeps a session's row within the store's limit.
const PATH_LIMIT_BYTES: usize = 1024;
const SHORTEST_ID_PART: usize = 4;

pub(super) struct Listing {
    /// The id that `/use` gave, or none for `/ls`.
    wanted: Option<Body>,
    outstanding: usize,
    found: Vec<Listed>,
    problems: Vec<String>,
}

impl Listing {
    /// The same listing with one reply fewer to wait for, or `None` if that was the last.
    pub(super) fn without_one_reply(self) -> Option<Self> {
        (self.outstanding > 1).then(|| Self { outstanding: self.outstanding - 1, ..self })
    }
}

fn is_usable(env: &Env, workspace: &Path) -> bool {
    let storable = workspace
        .to_str()
        .is_some_and(|path| crate::markdown::encoded_len(path) <= PATH_LIMIT_BYTES);
    storable && env.settings.access.allows(workspace)
}

fn path_lines(paths: &[PathBuf]) -> String {
    paths.iter().take(10).map(|path| format!("\n{}", path.display())).collect()
}

impl Chats {
    pub(super) fn new_session(&mut self, cx: &mut Cx, asked: &Asked, argument: &str) -> Next {
        self.require_owner(&cx.env, asked)?;
        let settings = &cx.env.settings;
        if settings.access.roots.is_empty() {
            return Err(cx.env.words.no_roots());
        }
        let (first, rest) = argument.split_once(char::is_whitespace).unwrap_or((argument, ""));
        let named = settings.agents.keys().find(|name| name.as_str().eq_ignore_ascii_case(first));
        let (agent, folder) =
            named.map_or((&settings.default_agent, argument), |name| (name, rest.trim()));
        let current = self
            .tasks
            .bound_to(&asked.to.place)
            .map(|session| &self.tasks.session(session).workspace);
        let typed = match (
            crate::command::path_argument(folder),
            settings.access.default_workspace.as_ref().or(current),
        ) {
            (typed, _) if !typed.is_empty() => typed,
            (_, Some(workspace)) => Body::from(&*workspace.to_string_lossy()),
            (_, None) => return Err(cx.env.words.which_folder(path_lines(&settings.access.roots))),
        };
        let job = Job::Locating { agent: agent.clone(), typed: typed.clone() };
        cx.env.call_locate(asked.waiter(), typed);
        Ok(Some(job))
    }

    pub(super) fn located(
        &mut self,
        cx: &mut Cx,
        asked: &Asked,
        agent: AgentName,
        typed: &str,
        returned: Returned,
    ) -> Next {
        let words = cx.env.words;
        let mut folders =
            if let Ok(Value::Folders(folders)) = returned { folders } else { Vec::new() };
        folders.retain(|folder| is_usable(&cx.env, folder));
        let workspace = match (folders.as_slice(), cx.env.settings.access.roots.as_slice()) {
            ([only], _) => only.clone(),
            ([], roots) => {
                return Err(words.no_such_folder(cx.env.excerpt(typed, 200), path_lines(roots)));
            }
            (several, _) => return Err(words.several_folders(path_lines(several))),
        };
        self.require_owner(&cx.env, asked)?;
        self.require_room(&cx.env)?;
        let left = self.tasks.release(cx, &asked.to.place);
        let mut lines = vec![words.new_session(&agent, workspace.display())];
        if let Some(AgentLink::Down(trouble)) = self.tasks.link(&agent) {
            lines.push(words.trouble(&agent, *trouble));
        }
        lines.extend((left > 0).then(|| words.tasks_go_on(left)));
        self.tasks.bind(cx, asked.binding(), agent, None, workspace);
        Ok(asked.reply(cx, lines.join("\n")))
    }

    pub(super) fn release(&mut self, cx: &mut Cx, asked: &Asked) -> Next {
        self.bound(&cx.env, asked)?;
        self.require_owner(&cx.env, asked)?;
        let (left, words) = (self.tasks.release(cx, &asked.to.place), cx.env.words);
        let lines: Vec<_> = [words.released()]
            .into_iter()
            .chain((left > 0).then(|| words.tasks_go_on(left)))
            .collect();
        Ok(asked.reply(cx, lines.join("\n")))
    }

    pub(super) fn use_session(&mut self, cx: &mut Cx, asked: &Asked, which: Body) -> Next {
        let words = cx.env.words;
        self.require_owner(&cx.env, asked)?;
        if which.is_empty() {
            return Err(words.usage_use());
        }
        let Ok(number) = which.trim_start_matches('#').parse::<u16>() else {
            return self.list_sessions(cx, asked, Some(which));
        };
        let mut lists = self
            .menus
            .values()
            .filter(|menu| menu.kind == Kind::Sessions && menu.place == asked.to.place);
        let list = lists.next_back().ok_or_else(|| words.list_first())?;
        match usize::from(number).checked_sub(1).and_then(|index| list.order(index, 0)) {
            Some(Order::Bind(listed)) => self.bind(cx, asked, listed.clone()),
            _ => Err(words.no_such_number(number)),
        }
    }

    pub(super) fn list_sessions(
        &mut self,
        cx: &mut Cx,
        asked: &Asked,
        wanted: Option<Body>,
    ) -> Next {
        let mut listing =
            Listing { wanted, outstanding: 0, found: Vec::new(), problems: Vec::new() };
        for agent in cx.env.settings.agents.keys().cloned().collect::<Vec<_>>() {
            match self.tasks.trouble(&agent) {
                Some(trouble) => listing.problems.push(cx.env.words.trouble(&agent, trouble)),
                None => {
                    listing.outstanding += 1;
                    cx.env.call_agent(asked.waiter(), &agent, AgentOp::Sessions);
                }
            }
        }
        self.present_listing(cx, asked, listing)
    }

    pub(super) fn sessions_listed(
        &mut self,
        cx: &mut Cx,
        asked: &Asked,
        mut listing: Listing,
        returned: Returned,
    ) -> Next {
        listing.outstanding -= 1;
        match returned {
            Ok(Value::Sessions(agent, sessions)) => {
                let listed = |info: SessionInfo| {
                    let SessionInfo {
                        id,
                        workspace,
                        title,
                        updated_at,
                        running,
                        archived,
                        subagent,
                    } = info;
                    let shown = !archived
                        && !subagent
                        && id.as_str().len() <= crate::task::SESSION_ID_LIMIT_BYTES;
                    let workspace =
                        workspace.filter(|workspace| shown && is_usable(&cx.env, workspace))?;
                    let title = title
                        .map(|title| cx.env.excerpt(&title, 40).into())
                        .filter(|title: &Body| !title.is_empty());
                    Some(Listed { agent: agent.clone(), id, workspace, title, updated_at, running })
                };
                listing.found.extend(sessions.into_iter().filter_map(listed));
            }
            failed => listing.problems.push(fault_words(&cx.env, failed)),
        }
        self.present_listing(cx, asked, listing)
    }

    fn present_listing(&mut self, cx: &mut Cx, asked: &Asked, listing: Listing) -> Next {
        if listing.outstanding > 0 {
            return Ok(Some(Job::Listing(listing)));
        }
        let (Listing { wanted, mut found, problems, .. }, words) = (listing, cx.env.words);
        // An agent that could not be asked may well have the session.
        let unless_problems =
            |text: String| if problems.is_empty() { text } else { problems.join("\n") };
        if let Some(wanted) = wanted {
            let exact = found.iter().any(|listed| listed.id.as_str() == &*wanted);
            found.retain(|listed| match listed.id.as_str() {
                id if exact => id == &*wanted,
                id => {
                    wanted.len() >= SHORTEST_ID_PART
                        && id.to_lowercase().contains(&wanted.to_lowercase())
                }
            });
            return match (found.pop(), found.len()) {
                (Some(only), 0) => self.bind(cx, asked, only),
                (Some(_), others) => Err(words.several_sessions(others + 1)),
                (None, _) => Err(unless_problems(words.session_not_found())),
            };
        }
        if found.is_empty() {
            return Err(unless_problems(words.no_sessions()));
        }
        let groups = self.session_groups(&cx.env, asked, found);
        self.open_menu(
            cx,
            &asked.to,
            Menu::new(Kind::Sessions, asked, groups, problems.join("\n")),
        );
        Ok(None)
    }

    /// Workspaces by their newest session, and each one's sessions newest first, numbered throughout.
    fn session_groups(&self, env: &Env, asked: &Asked, mut found: Vec<Listed>) -> Vec<Group> {
        found.sort_by_key(|listed| std::cmp::Reverse(listed.updated_at));
        let (mut positions, mut folders) = (BTreeMap::new(), Vec::<Vec<Listed>>::new());
        let mut namesakes = BTreeMap::<String, usize>::new();
        for listed in found {
            let position = *positions.entry(listed.workspace.clone()).or_insert_with(|| {
                *namesakes.entry(base_name(&listed.workspace).into()).or_default() += 1;
                folders.push(Vec::new());
                folders.len() - 1
            });
            folders[position].push(listed);
        }
        let bound = self.tasks.bound_to(&asked.to.place).map(|session| self.tasks.session(session));
        let (words, mut numbers) = (env.words, 1..);
        let mut item = |listed: Listed| {
            let is_bound = bound.is_some_and(|session| {
                session.agent == listed.agent && session.id.as_ref() == Some(&listed.id)
            });
            let state = if listed.running {
                words.running()
            } else {
                words.ago(env.now.since(listed.updated_at))
            };
            let agent = if env.settings.agents.len() > 1 {
                format!(" · {}", listed.agent)
            } else {
                String::new()
            };
            let (mark, number) =
                (if is_bound { "✓ " } else { "" }, numbers.next().unwrap_or_default());
            let label = format!("{mark}{number}. {}{agent} · {state}", title_of(env, &listed));
            Item { label, choices: vec![(String::new(), Order::Bind(listed))] }
        };
        let group = |sessions: Vec<Listed>| {
            let workspace = &sessions[0].workspace;
            let name = match (base_name(workspace), workspace.parent()) {
                (name, Some(parent)) if namesakes[&*name] > 1 => {
                    format!("{}/{name}", base_name(parent))
                }
                (name, _) => name.into(),
            };
            Group {
                name: env.excerpt(&name, 60),
                items: sessions.into_iter().map(&mut item).collect(),
            }
        };
        folders.into_iter().map(group).collect()
    }

    pub(super) fn bind(&mut self, cx: &mut Cx, asked: &Asked, listed: Listed) -> Next {
        let words = cx.env.words;
        self.require_owner(&cx.env, asked)?;
        self.require_room(&cx.env)?;
        if !is_usable(&cx.env, &listed.workspace)
            || !cx.env.settings.agents.contains_key(&listed.agent)
        {
            return Err(words.not_allowed_any_more());
        }
        let earlier = self.tasks.binding_of(&listed.agent, &listed.id);
        if earlier.is_some_and(|binding| binding.owner != asked.sender) {
            return Err(words.session_taken());
        }
        let already = earlier.is_some_and(|binding| binding.to.place == asked.to.place);
        let left = if already { 0 } else { self.tasks.release(cx, &asked.to.place) };
        let title = title_of(&cx.env, &listed);
        let session =
            self.tasks.bind(cx, asked.binding(), listed.agent, Some(listed.id), listed.workspace);
        let mut lines = vec![words.bound(title, self.tasks.session(session).label())];
        lines.extend((left > 0).then(|| words.tasks_go_on(left)));
        Ok(asked.reply(cx, lines.join("\n")))
    }
}

fn title_of(env: &Env, listed: &Listed) -> String {
    listed.title.clone().map_or_else(|| env.words.untitled(), String::from)
}
