//! What real clients cannot be made to show quickly: timeouts, and members that misbehave.

use kajaq_protocol::messages::join_group::JoinGroupRequestProtocol;
use kajaq_protocol::messages::sync_group::SyncGroupRequestAssignment;

use super::*;

const SESSION: Duration = Duration::from_secs(10);
const REBALANCE: Duration = Duration::from_secs(30);

fn request(member_id: &str, instance_id: Option<&str>, assignors: &[&str]) -> JoinGroupRequest {
    let protocol =
        |name: &&str| JoinGroupRequestProtocol { name: name.to_string(), ..Default::default() };
    JoinGroupRequest {
        session_timeout_ms: SESSION.as_millis() as i32,
        rebalance_timeout_ms: REBALANCE.as_millis() as i32,
        member_id: member_id.into(),
        group_instance_id: instance_id.map(Into::into),
        protocol_type: "consumer".into(),
        protocols: assignors.iter().map(protocol).collect(),
        ..Default::default()
    }
}

/// Joins in a version that needs no second attempt for a member id.
fn join(group: &mut ClassicGroup, member_id: &str, now: Instant) -> Receiver<JoinGroupResponse> {
    group.join(request(member_id, None, &["range"]), 3, "test", now).unwrap()
}

fn sync(group: &mut ClassicGroup, id: &str, now: Instant) -> Receiver<SyncGroupResponse> {
    let all = SyncGroupRequestAssignment { member_id: id.into(), assignment: "all".into() };
    let (generation_id, member_id, assignments) = (group.generation, id.into(), vec![all]);
    let request = SyncGroupRequest { generation_id, member_id, assignments, ..Default::default() };
    group.sync(request, now).unwrap()
}

fn identity(id: &str) -> MemberIdentity<'_> {
    MemberIdentity { id, instance_id: None }
}

/// A stable group in generation 1, and its one member.
fn stable(instance_id: Option<&str>, now: Instant) -> (ClassicGroup, String) {
    let mut group = ClassicGroup::default();
    let joined = group.join(request("", instance_id, &["range"]), 3, "test", now);
    let id = joined.unwrap().try_recv().unwrap().member_id;
    assert_eq!(sync(&mut group, &id, now).try_recv().unwrap().assignment, "all");
    (group, id)
}

#[test]
fn a_silent_member_is_removed_when_its_session_ends() {
    let start = Instant::now();
    let (mut group, id) = stable(None, start);
    group.heartbeat(identity(&id), 1, start + SESSION / 2).unwrap();
    group.tick(start + SESSION);
    assert_eq!(group.state(), "Stable");
    group.tick(start + SESSION * 3 / 2);
    assert_eq!(group.state(), "Empty");
    assert_eq!(group.heartbeat(identity(&id), 1, start), Err(ErrorCode::UNKNOWN_MEMBER_ID));
}

#[test]
fn a_member_that_heartbeats_but_does_not_rejoin_is_removed_at_the_deadline() {
    let start = Instant::now();
    let (mut group, slow) = stable(None, start);
    let mut newcomer = join(&mut group, "", start);
    let late = start + REBALANCE - Duration::from_secs(1);
    assert_eq!(group.heartbeat(identity(&slow), 1, late), Err(ErrorCode::REBALANCE_IN_PROGRESS));
    group.tick(late);
    assert!(newcomer.try_recv().is_err());
    group.tick(start + REBALANCE);
    let joined = newcomer.try_recv().unwrap();
    assert_eq!((joined.generation_id, joined.members.len()), (2, 1));
    assert_eq!(joined.leader, joined.member_id);
}

#[test]
fn followers_rejoin_when_the_leader_dies_before_assigning() {
    let start = Instant::now();
    let (mut group, leader) = stable(None, start);
    let mut follower = join(&mut group, "", start);
    join(&mut group, &leader, start);
    let mut synced = sync(&mut group, &follower.try_recv().unwrap().member_id, start);
    group.tick(start + SESSION);
    assert_eq!(synced.try_recv().unwrap().error_code, ErrorCode::REBALANCE_IN_PROGRESS);
    group.tick(start + SESSION);
    assert_eq!((group.state(), group.members.len()), ("PreparingRebalance", 1));
}

#[test]
fn only_the_current_generation_commits() {
    let now = Instant::now();
    let (mut group, id) = stable(None, now);
    assert_eq!(group.allow_commit(identity(""), -1, now), Err(ErrorCode::UNKNOWN_MEMBER_ID));
    join(&mut group, "", now);
    assert_eq!(group.allow_commit(identity(&id), 1, now), Ok(()));
    join(&mut group, &id, now);
    assert_eq!(group.allow_commit(identity(&id), 1, now), Err(ErrorCode::ILLEGAL_GENERATION));
    assert_eq!(group.allow_commit(identity(&id), 2, now), Err(ErrorCode::REBALANCE_IN_PROGRESS));
}

#[test]
fn a_restarted_static_member_keeps_its_assignment_and_fences_its_former_self() {
    let now = Instant::now();
    let (mut group, former) = stable(Some("one"), now);
    let joined = group.join(request("", Some("one"), &["range"]), 9, "test", now);
    let joined = joined.unwrap().try_recv().unwrap();
    assert_eq!((joined.generation_id, joined.skip_assignment), (1, true));
    assert_eq!((group.state(), &group.members[0].assignment[..]), ("Stable", &b"all"[..]));
    let former = MemberIdentity { id: &former, instance_id: Some("one") };
    assert_eq!(group.heartbeat(former, 1, now), Err(ErrorCode::FENCED_INSTANCE_ID));
}

#[test]
fn the_assignor_is_one_that_every_member_knows() {
    let now = Instant::now();
    let (mut group, id) = stable(None, now);
    let refused = group.join(request("", None, &["sticky"]), 3, "test", now);
    assert_eq!(refused.err(), Some(ErrorCode::INCONSISTENT_GROUP_PROTOCOL));
    group.join(request("", None, &["sticky", "range"]), 3, "test", now).unwrap();
    join(&mut group, &id, now);
    assert_eq!(group.protocol, "range");
    group.join(request(&id, None, &["sticky", "range"]), 3, "test", now).unwrap();
    let other = group.members[1].id.clone();
    group.join(request(&other, None, &["sticky", "range"]), 3, "test", now).unwrap();
    assert_eq!(group.protocol, "sticky");
}
