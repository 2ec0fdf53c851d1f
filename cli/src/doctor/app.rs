//! Asks Feishu about the app, by API calls alone.

use larkrein_core::doctor::{self, App, AppFacts, Check, Daemon, Finding};
use larkrein_core::ports::ChatError;
use larkrein_transport_feishu::{Feishu, NEEDS};

use crate::config::{Config, FeishuSection};
use crate::credentials::{self, Credentials};

const PROXY_VARIABLES: [&str; 6] =
    ["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy", "HTTP_PROXY", "http_proxy"];

pub(super) async fn examine(
    config: &Config,
    daemon: &Daemon,
    other_brand_url: Option<&str>,
) -> (Vec<Finding>, Option<AppFacts>) {
    let mut findings = Vec::new();
    let feishu = sign_in(config, other_brand_url, &mut findings).await;
    let Some(feishu) = feishu else {
        let all = ["network", "credentials", "brand"].into_iter().chain(App::CHECKS);
        let rest =
            all.chain(["connection"]).filter(|name| findings.iter().all(|it| it.check != *name));
        let skipped =
            Vec::from_iter(rest.map(|name| Check(name).unknown("the app is not signed in")));
        return ([findings, skipped].concat(), None);
    };
    let facts = feishu.inspect().await;
    findings.extend(App { console: feishu.console_url(), needs: NEEDS }.settings(&facts));
    findings.push(doctor::connections(&facts.connections, daemon, config.is_replica()));
    (findings, Some(facts))
}

/// The client, if Feishu takes its credentials.
async fn sign_in(
    config: &Config,
    other_brand_url: Option<&str>,
    findings: &mut Vec<Finding>,
) -> Option<Feishu> {
    let fix = "Do that, or store them anew with `larkrein setup --app-id ID`";
    let app = Credentials::load(&config.state_dir);
    let app = app.map_err(|it| findings.push(Check("credentials").failed(it.message, fix))).ok()?;
    // Variables may stand in for a file that others can read.
    if let Err(failure) = Credentials::stored(&config.state_dir) {
        findings
            .push(Check("stored secret").failed(failure.message, "Do that, or delete the file"));
    }
    let (feishu, fix) = (app.client(&config.feishu), "Correct that, and run doctor again");
    let feishu =
        feishu.map_err(|it| findings.push(Check("network").failed(it.message, fix))).ok()?;

    let proxy = PROXY_VARIABLES.into_iter().find(|name| credentials::variable(name).is_some());
    let reached = feishu.reach().await;
    findings.push(doctor::network(reached.clone(), feishu.host(), proxy));
    reached.ok()?;

    let here = feishu.sign_in().await;
    let brand = config.feishu.brand;
    // The secret of a private deployment must not go to a public service.
    let may_ask = config.feishu.base_url.is_none() || other_brand_url.is_some();
    let other = FeishuSection { brand: brand.other(), base_url: other_brand_url.map(Into::into) };
    let elsewhere = match here {
        Err(ChatError::Misconfigured(_)) if may_ask => {
            Some(app.client(&other).ok()?.sign_in().await)
        }
        _ => None,
    };
    let brands = [brand.name(), other.brand.name()];
    findings.extend(doctor::sign_in(&app.app_id, brands, &here, elsewhere));
    here.ok().map(|()| feishu)
}
