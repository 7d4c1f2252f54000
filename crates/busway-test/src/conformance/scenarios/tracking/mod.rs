//! Tracked jobs, fan-in, history and the roster of workers.

mod a_callback_comes_once_after_all_its_children;
mod a_job_can_be_cancelled_while_it_waits_or_runs;
mod a_job_shows_its_progress_and_keeps_its_result;
mod a_jobs_status_follows_its_retries_its_death_and_its_replay;
mod a_worker_is_listed_until_it_stops;
mod history_tells_a_conversation_by_any_of_its_ids_and_keys;

group! {
    tracking, __tracking_tests, Rig:
    a_callback_comes_once_after_all_its_children,
    a_job_can_be_cancelled_while_it_waits_or_runs,
    a_job_shows_its_progress_and_keeps_its_result,
    a_jobs_status_follows_its_retries_its_death_and_its_replay,
    a_worker_is_listed_until_it_stops,
    history_tells_a_conversation_by_any_of_its_ids_and_keys,
}
