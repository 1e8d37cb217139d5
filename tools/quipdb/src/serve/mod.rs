//! `quipdb serve`: the web page and the HTTP API. `docs/server.md` is its reference.
//!
//! One thread at a time moves bytes. Whatever computes or reads the disk runs in a [`lanes::Lane`],
//! so that no request waits for work of another kind.

mod activity;
mod api;
mod assets;
mod connections;
mod guard;
mod lanes;
mod params;
mod refusal;
mod state;
mod watcher;

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread;

use anyhow::{Context as _, Result, ensure};
use axum::middleware;
use serde_json::json;

use self::activity::Activity;
use self::guard::Guard;
use self::state::Server;
use crate::context::Context;
use crate::folders::{FolderArgs, Reads};
use crate::scope::{Scope, ScopeArgs};
use crate::{Status, messages};

/// QUIP on a telephone's keys.
const DEFAULT_PORT: u16 = 7847;

const EXAMPLES: &str = "\
Examples:
  quipdb serve --in ~/Pictures
  quipdb --db pictures.db serve --watch ~/Pictures";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Bring this folder's index up to date, and serve only the files that are in it (repeatable)
    #[arg(long = "in", value_name = "DIR", conflicts_with_all = ["folders", "force"])]
    within: Vec<PathBuf>,
    /// The port to listen on; 0 takes any free one [default: 7847, or a free one if that is taken]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// The address to listen on. Any but a loopback one lets other machines connect, unencrypted
    #[arg(long, value_name = "IP", default_value_t = Ipv4Addr::LOCALHOST.into())]
    host: IpAddr,
    /// Also answer under this host name, besides localhost and IP addresses (repeatable)
    #[arg(long = "allow-host", value_name = "NAME")]
    names: Vec<String>,
    /// Keep the index in step with this folder while serving (repeatable)
    #[arg(long = "watch", value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Let a scan forget files even if over half of a folder's are gone, or their drive is missing
    #[arg(long, requires = "folders")]
    force: bool,
    #[command(flatten)]
    reading: FolderArgs,
}

pub fn run(args: Args, context: &Context) -> Result<Status> {
    let listener = listen(args.host, args.port)?;
    let (guard, activity) = (Guard::new(&args.names)?, Arc::new(Activity::default()));
    // Whichever of the watcher and the server ends first ends the command.
    let (end, ended) = mpsc::channel();
    let scope = if args.folders.is_empty() {
        ensure!(
            args.reading.exclude.is_empty() || !args.within.is_empty(),
            "--exclude is for reading folders, so it needs --in DIR or --watch DIR"
        );
        let uploads = Reads { pictures: true, folders: false };
        ScopeArgs::from(args.reading.clone()).with_folders(args.within).open_beside(context, uploads)?
    } else {
        let options = args.reading.options().force(args.force);
        watcher::start(context, args.folders, options, activity.clone(), end.clone())?;
        Scope { snapshot: context.snapshot()?, filter: quipdb::Filter::all(), status: Status::Done }
    };
    let server = Server::new(scope, activity, args.reading.max_megapixels);

    if !args.host.is_loopback() {
        messages::say("other machines can connect, and the token and the pictures travel unencrypted");
    }
    let url = format!("http://{}/?token={}", reachable(listener.local_addr()?), guard.token());
    context.output().only(&json!({ "url": url, "token": guard.token() }), &url)?;

    let app = (assets::routes().merge(api::routes()).with_state(Arc::new(server)))
        .layer(middleware::from_fn_with_state(Arc::new(guard), guard::check));
    thread::spawn(move || end.send(connections::serve(listener, app).context("the server has stopped")));
    ended.recv()?.map(|()| Status::Done)
}

fn listen(host: IpAddr, port: Option<u16>) -> Result<TcpListener> {
    let address = SocketAddr::new(host, port.unwrap_or(DEFAULT_PORT));
    match TcpListener::bind(address) {
        Err(cause) if port.is_none() && cause.kind() == ErrorKind::AddrInUse => listen(host, Some(0)),
        bound => bound.with_context(|| format!("cannot listen on {address}")),
    }
}

/// Browsers refuse to open the address that stands for every interface.
fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        let loopback =
            if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() };
        address.set_ip(loopback);
    }
    address
}
