//! Files that exist to hold credentials.

use std::path::Path;

/// Everything below these is private.
const FOLDERS: &str = ".ssh .aws .azure .gnupg .kube .aliyun .password-store";

/// Whole names, or a folder and a name.
const NAMES: &str = ".envrc .npmrc .netrc _netrc .pypirc .pgpass .my.cnf .htpasswd .s3cfg .boto \
    .git-credentials .vault-token .dockercfg .dev.vars kubeconfig credentials auth.json \
    .git/config .docker/config.json gh/hosts.yml .m2/settings.xml";

const EXTENSIONS: &str =
    "env pem key p8 p12 pfx ppk jks keystore kdbx keytab kubeconfig ovpn tfstate tfvars";

/// Private as data files, but not as source code such as `credentials.rs`.
const DATA_STEMS: &str = "credentials secrets secret kubeconfig client_secret service-account \
    service_account serviceaccount";
const DATA_EXTENSIONS: &str = "json yaml yml toml ini csv txt xml conf properties db";

const SSH_KEYS: [&str; 4] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
const PUBLIC_SUFFIXES: &str = "example sample template dist pub";

/// Whether `path` names a file that must not leave the computer. Only the name is looked at, so
/// resolve links first.
pub fn is_credential_file(path: &Path) -> bool {
    let path = path.to_string_lossy().to_lowercase();
    let components: Vec<_> =
        path.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
    let Some(name) = components.last() else { return false };
    let name = name.trim_end_matches('~');
    let name = [".bak", ".backup", ".old", ".orig"]
        .iter()
        .find_map(|copy| name.strip_suffix(copy))
        .unwrap_or(name);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let folder = components.iter().rev().nth(1).unwrap_or(&"");

    if components.iter().any(|component| is_in(FOLDERS, component)) {
        return true;
    }
    if name.split('.').skip(1).any(|suffix| is_in(PUBLIC_SUFFIXES, suffix)) {
        return false;
    }
    let is_data = is_in(DATA_EXTENSIONS, extension)
        && DATA_STEMS.split(' ').any(|known| stem.starts_with(known) || stem.ends_with(known));
    is_data
        || is_in(NAMES, name)
        || is_in(NAMES, &format!("{folder}/{name}"))
        || is_in(EXTENSIONS, extension)
        || (name == "config" && components.contains(&".git"))
        || [".env.", ".env-", ".env_"].iter().chain(&SSH_KEYS).any(|start| name.starts_with(start))
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|entry| entry == word)
}
