//! Puts the proxy on a sandbox's own loopback. This program, started again as a helper, opens a port
//! in the sandbox's network, hands it to the gateway over a Unix socket, and ends. So nothing of
//! ours stays in the sandbox, and the sandbox has no other interface.

use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use larkrein_core::guard::sandbox::PROXY_PORT;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use tempfile::TempDir;

/// Followed by the socket and, to enter another process's network first, by its id.
pub(crate) const HELPER_FLAG: &str = "--larkrein-sandbox-helper";
const SOCKET: &str = "proxy";
/// No sandbox that starts meanwhile may inherit the port.
#[cfg(target_os = "linux")]
const RECEIVE: RecvFlags = RecvFlags::DONTWAIT.union(RecvFlags::CMSG_CLOEXEC);
#[cfg(not(target_os = "linux"))]
const RECEIVE: RecvFlags = RecvFlags::DONTWAIT;

static HAS_HELPER: AtomicBool = AtomicBool::new(false);

/// Call this first in `main`, before any thread starts. It returns at once, unless a gateway started
/// this process to give a sandbox its network: then it does that and exits. Without it, a tool whose
/// `sandbox` lists a `network` is refused.
pub fn serve_sandbox_helper() {
    HAS_HELPER.store(true, Ordering::Relaxed);
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let [flag, socket, process @ ..] = &arguments[..] else { return };
    if flag == HELPER_FLAG {
        let done = process.iter().try_for_each(|id| enter(id)).and_then(|()| hand_over(socket));
        let done = done.inspect_err(|error| eprintln!("cannot open the proxy's port: {error}"));
        std::process::exit(done.is_err().into());
    }
}

#[cfg(target_os = "linux")]
fn enter(process: &OsStr) -> io::Result<()> {
    use std::path::Path;

    let theirs = Path::new("/proc").join(process).join("ns");
    let open = |kind| fs::File::open(theirs.join(kind));
    let (user, network) = (open("user")?, open("net")?);
    // A rootless container's network can be entered only from its user namespace.
    if fs::read_link(theirs.join("user"))? != fs::read_link("/proc/self/ns/user")? {
        rustix::thread::move_into_link_name_space(user.as_fd(), None)?;
    }
    Ok(rustix::thread::move_into_link_name_space(network.as_fd(), None)?)
}

#[cfg(not(target_os = "linux"))]
fn enter(_: &OsStr) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

fn hand_over(socket: &OsStr) -> io::Result<()> {
    let (listener, sender) =
        (TcpListener::bind((Ipv4Addr::LOCALHOST, PROXY_PORT))?, UnixDatagram::unbound()?);
    sender.connect(socket)?;
    let (mut space, passed) =
        ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [listener.as_fd()]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&passed));
    sendmsg(&sender, &[IoSlice::new(b"+")], &mut control, SendFlags::empty())?;
    Ok(())
}

/// The gateway's end. It is closed before the sandbox is given its command.
pub(crate) struct Handover {
    socket: UnixDatagram,
    folder: TempDir,
}

impl Handover {
    pub(crate) fn new() -> io::Result<Self> {
        if !HAS_HELPER.load(Ordering::Relaxed) {
            let fix = "for `network`, this program's `main` must call `serve_sandbox_helper`";
            return Err(io::Error::other(fix));
        }
        let folder =
            tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir()?;
        let socket = UnixDatagram::bind(folder.path().join(SOCKET))?;
        // The folder keeps others out; the sandbox, as another user, is shown the socket alone.
        fs::set_permissions(folder.path().join(SOCKET), Permissions::from_mode(0o666))?;
        Ok(Self { socket, folder })
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.folder.path().join(SOCKET)
    }

    /// Takes the port from a helper that has ended.
    pub(crate) fn receive(self) -> io::Result<tokio::net::TcpListener> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        recvmsg(&self.socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RECEIVE)?;
        let passed = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut passed) => passed.next(),
            _ => None,
        });
        let listener = TcpListener::from(passed.ok_or(io::ErrorKind::InvalidData)?);
        listener.set_nonblocking(true)?;
        tokio::net::TcpListener::from_std(listener)
    }
}
