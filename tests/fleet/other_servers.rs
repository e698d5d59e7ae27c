//! Servers that speak Redis's protocol are judged by what they do.

use elect_harness::fleet::{Answer, Function, Job};
use elect_harness::{LuaServer, Server, Setup};
use elect_runtime::testing::conformance;
use elect_runtime::{Cause, Error, RedisStore};

use crate::support::{assert_elects_at, fleet_at, secs};
use crate::tally::elector;

/// Set `ELECT_TEST_URL` to try a server that is already running, such as Kvrocks.
#[tokio::test(flavor = "multi_thread")]
async fn the_server_passes_check_and_the_conformance_suite() {
    let own = Server::start();
    let url = std::env::var("ELECT_TEST_URL").unwrap_or_else(|_| own.url());
    elector(&url).check().await.unwrap();
    conformance(RedisStore::new(&url).unwrap()).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn sentinel_and_cluster_pass_the_conformance_suite() {
    let sentinels = elect_harness::Sentinels::start();
    conformance(RedisStore::new(&sentinels.url()).unwrap()).await.unwrap();
    #[cfg(feature = "cluster")]
    {
        let cluster = elect_harness::Cluster::start();
        conformance(RedisStore::new(&cluster.url()).unwrap()).await.unwrap();
    }
}

#[test]
fn under_lua_5_4_jobs_are_renewed_and_released() {
    let server = LuaServer::start("");
    assert_elects_at(server.url());
}

#[test]
fn under_lua_5_4_a_takeover_job_runs_once() {
    let server = LuaServer::start("");
    let fleet = fleet_at(server.url());
    let [a, b] = fleet.nodes();
    let job = Job::new(secs(4)).with(Function::Takeover);
    let run = a.hold(job);
    let standby = b.begin(job);
    std::thread::sleep(secs(1));
    assert_eq!(run.finish(), Answer::Ran);
    assert_eq!(standby.answer().lost_to(), Some('a'));
    fleet.assert_ran_in_turn("a");
}

#[tokio::test]
async fn check_fails_on_a_server_where_a_job_could_win_but_not_release() {
    let sound = LuaServer::start("");
    elector(&sound.url()).check().await.unwrap();
    // Only a swap of an existing record calls this function.
    let flawed = LuaServer::start(
        "redis.call = function(command) return assert(command == 'TIME', 'no luck') and redis.pcall(command) end",
    );
    let error = elector(&flawed.url()).check().await.unwrap_err();
    assert!(error.to_string().contains("no luck"), "{error}");
}

#[tokio::test]
async fn check_fails_on_a_full_redis_as_a_new_job_would() {
    let server = Server::start_with(Setup::new().config("maxmemory 1"));
    let error = elector(&server.url()).check().await.unwrap_err();
    assert!(matches!(error, Error::Store { cause: Cause::Full, .. }), "{error:?}");
}
