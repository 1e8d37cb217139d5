//! Bounded queues for blocking work.

use std::sync::Arc;

use axum::http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::refusal::{Answer, Refusal};

/// Runs a few jobs of one kind at a time, lets some more wait, and refuses the rest.
pub struct Lane {
    jobs: &'static str,
    most: usize,
    places: Arc<Semaphore>,
    turns: Arc<Semaphore>,
}

/// A place in a lane. A request that is dropped while it waits gives it up.
pub struct Place {
    place: OwnedSemaphorePermit,
    room: Option<OwnedSemaphorePermit>,
    turns: Arc<Semaphore>,
}

impl Lane {
    /// `most` counts the jobs that run and those that wait.
    pub fn new(jobs: &'static str, running: usize, most: usize) -> Lane {
        Lane { jobs, most, places: Semaphore::new(most).into(), turns: Semaphore::new(running).into() }
    }

    /// How many jobs it holds at most.
    pub fn most(&self) -> usize {
        self.most
    }

    pub fn enter(&self) -> Answer<Place> {
        let place = self.places.clone().try_acquire_owned().map_err(|_| {
            let message =
                format!("the server is busy with {} {}, its limit; try again", self.most, self.jobs);
            Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message)
        })?;
        Ok(Place { place, room: None, turns: self.turns.clone() })
    }
}

impl Place {
    /// Keeps the memory of a large upload reserved until the job is over.
    pub fn hold(&mut self, room: OwnedSemaphorePermit) {
        self.room = Some(room);
    }

    /// Waits for its turn and then works on this thread, while another takes over the other connections.
    /// The answer then needs no thread to be woken, which takes milliseconds when every core is busy.
    pub async fn run<T>(self, work: impl FnOnce() -> Answer<T>) -> Answer<T> {
        let _turn = self.turns.acquire().await.map_err(Refusal::fault)?;
        tokio::task::block_in_place(work)
    }

    /// As `run`, but on another thread, so that the request is dropped if its client leaves meanwhile.
    pub async fn run_apart<T: Send + 'static>(
        self,
        work: impl FnOnce() -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        let turn = self.turns.acquire_owned().await.map_err(Refusal::fault)?;
        // The job holds the permits, since it goes on even if its client has gone.
        let job = move || {
            let _held = (self.place, self.room, turn);
            work()
        };
        tokio::task::spawn_blocking(job).await.map_err(Refusal::fault)?
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
    use std::thread;
    use std::time::Duration;

    use super::Lane;

    #[test]
    fn jobs_past_the_running_limit_wait_and_free_their_places() {
        static RUNNING: AtomicUsize = AtomicUsize::new(0);
        let lane = Lane::new("jobs", 2, 6);
        let job = || {
            let others = RUNNING.fetch_add(1, SeqCst);
            thread::sleep(Duration::from_millis(5));
            RUNNING.fetch_sub(1, SeqCst);
            Ok(others)
        };
        tokio::runtime::Builder::new_multi_thread().build().unwrap().block_on(async {
            let jobs: Vec<_> = (0..6).map(|_| tokio::spawn(lane.enter().unwrap().run(job))).collect();
            assert!(lane.enter().is_err());
            for job in jobs {
                assert!(job.await.unwrap().unwrap() < 2);
            }
            assert!(lane.enter().is_ok());
        });
    }
}
