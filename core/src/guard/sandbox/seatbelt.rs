//! A sandbox as a profile for macOS. It has never been run there.

use std::path::Path;

use super::Mount;

const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.")
  (sysctl-name-prefix "kern.os") (sysctl-name "kern.version" "kern.hostname" "kern.argmax"
  "kern.maxfilesperproc" "kern.usrstack64"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read-metadata)
(allow file-read* file-map-executable (literal "/") (subpath "/usr") (subpath "/bin")
  (subpath "/sbin") (subpath "/System/Library") (subpath "/System/Volumes/Preboot/Cryptexes")
  (subpath "/Library/Frameworks") (subpath "/Library/Developer/CommandLineTools")
  (subpath "/opt/homebrew/Cellar") (subpath "/opt/homebrew/lib") (subpath "/opt/homebrew/opt")
  (subpath "/private/etc/ssl") (subpath "/private/var/db/timezone") (subpath "/private/var/select")
  (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
"#;

fn subpath(path: &Path) -> String {
    let path = path.display().to_string().replace('\\', r"\\").replace('"', "\\\"");
    format!("(subpath \"{path}\")")
}

/// Denies all but reading the system and `mounts`, writing in `work`, and reaching the proxy.
pub fn seatbelt_profile(work: &Path, mounts: &[Mount], proxy_port: Option<u16>) -> String {
    let read = |path| format!("(allow file-read* file-map-executable {})\n", subpath(path));
    let mut profile = BASE.to_owned();
    profile.extend(mounts.iter().map(|mount| &*mount.host).chain([work]).map(read));
    profile.push_str(&format!("(allow file-write* {})\n", subpath(work)));
    profile.extend(
        proxy_port
            .map(|port| format!("(allow network-outbound (remote tcp \"localhost:{port}\"))\n")),
    );
    profile
}
