//! Accepting connections, and bounding how many there are and how long they may do nothing.

use std::io;
use std::net::TcpListener;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpStream;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutStream;

/// How long a client may stay idle, take over a request's head, or stall in a body or an answer.
pub const PATIENCE: Duration = Duration::from_secs(30);
const MAX_CONNECTIONS: u64 = 4096;
/// How long a new connection has to send its request before it can be asked to make room.
const WELCOME: Duration = Duration::from_millis(500);
/// How long to wait for room before trying something else.
const RETRY: Duration = Duration::from_millis(10);

/// Answers until the process ends.
pub fn serve(listener: TcpListener, app: Router) -> io::Result<()> {
    // Half of the process's files stay free for the database and the pictures.
    let most = (rlimit::increase_nofile_limit(2 * MAX_CONNECTIONS)? / 2).clamp(1, MAX_CONNECTIONS);
    let (places, crowded) = (Arc::new(Semaphore::new(most as usize)), Arc::new(Notify::new()));
    listener.set_nonblocking(true)?;
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?.block_on(async {
        let listener = tokio::net::TcpListener::from_std(listener)?;
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    let place = make_room(&places, &crowded).await;
                    tokio::spawn(answer(stream, app.clone(), crowded.clone(), place));
                }
                // The client has left already, or the system is short of files for now.
                Err(_) => sleep(RETRY).await,
            }
        }
    })
}

/// Asks the connections to close, the oldest first, until there is a place.
async fn make_room(places: &Arc<Semaphore>, crowded: &Notify) -> OwnedSemaphorePermit {
    loop {
        if places.available_permits() == 0 {
            crowded.notify_one();
        }
        if let Ok(Ok(place)) = timeout(RETRY, places.clone().acquire_owned()).await {
            return place;
        }
    }
}

async fn answer(stream: TcpStream, app: Router, crowded: Arc<Notify>, _place: OwnedSemaphorePermit) {
    _ = stream.set_nodelay(true);
    let mut stream = TimeoutStream::new(stream);
    stream.set_write_timeout(Some(PATIENCE));
    // The time for a head runs from the last answer, so it also ends a connection that is idle.
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .serve_connection(TokioIo::new(Box::pin(stream)), TowerToHyperService::new(app));
    let mut connection = pin!(connection);
    tokio::select! {
        _ = connection.as_mut() => return,
        () = async { sleep(WELCOME).await; crowded.notified().await } => {}
    }
    // An idle one closes at once, and a busy one after its answer.
    connection.as_mut().graceful_shutdown();
    _ = connection.await;
}
