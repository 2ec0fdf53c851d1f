//! The system calls that no tool needs and most escapes do. They fail as if the kernel lacked them,
//! which programs cope with; all others pass.

use std::io;

#[cfg(not(target_os = "linux"))]
pub(super) fn filter() -> io::Result<String> {
    Err(io::Error::other("bubblewrap needs Linux"))
}

/// A path from which a child can read the compiled filter.
#[cfg(target_os = "linux")]
pub(super) fn filter() -> io::Result<String> {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    use rustix::fs::{MemfdFlags, memfd_create};

    static FILE: std::sync::OnceLock<std::fs::File> = std::sync::OnceLock::new();
    let file = match FILE.get() {
        Some(file) => file,
        None => {
            let mut file = std::fs::File::from(memfd_create("seccomp", MemfdFlags::CLOEXEC)?);
            file.write_all(&compiled().map_err(io::Error::other)?)?;
            FILE.get_or_init(|| file)
        }
    };
    Ok(format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()))
}

#[cfg(target_os = "linux")]
fn compiled() -> Result<Vec<u8>, seccompiler::BackendError> {
    use seccompiler::SeccompCmpOp::{Eq, MaskedEq};
    use seccompiler::{
        BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule,
    };

    /// On x86-64, each call has a second number with this bit.
    const X32: i64 = 0x4000_0000;
    let always = [
        libc::SYS_add_key,
        libc::SYS_bpf,
        // A filter cannot see its flags. The C library falls back on `clone`.
        libc::SYS_clone3,
        libc::SYS_io_uring_setup,
        libc::SYS_keyctl,
        libc::SYS_perf_event_open,
        libc::SYS_request_key,
        libc::SYS_setns,
        libc::SYS_syslog,
        libc::SYS_unshare,
        libc::SYS_userfaultfd,
    ];
    let if_first = |test, value| {
        SeccompRule::new(vec![SeccompCondition::new(0, SeccompCmpArgLen::Dword, test, value)?])
    };
    let new_user = libc::CLONE_NEWUSER as u64;
    let denied = always.into_iter().map(|call| (call, Vec::new())).chain([
        (libc::SYS_clone, vec![if_first(MaskedEq(new_user), new_user)?]),
        // It leads to the hypervisor, whatever the network namespace.
        (libc::SYS_socket, vec![if_first(Eq, libc::AF_VSOCK as u64)?]),
    ]);
    let denied = denied.flat_map(|(call, rules)| [(call | X32, rules.clone()), (call, rules)]);
    let (refusal, machine) = (SeccompAction::Errno(libc::ENOSYS as u32), std::env::consts::ARCH);
    let filter =
        SeccompFilter::new(denied.collect(), SeccompAction::Allow, refusal, machine.try_into()?);
    let bytes = |it: seccompiler::sock_filter| {
        [&it.code.to_ne_bytes()[..], &[it.jt, it.jf], &it.k.to_ne_bytes()].concat()
    };
    Ok(BpfProgram::try_from(filter?)?.into_iter().flat_map(bytes).collect())
}
