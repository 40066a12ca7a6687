//! Requests of Kafka's admin API, sent through a consumer so that they need no further connection.
//!
//! Each function blocks until the answer or a timeout. It gives `admin_request` two closures: one
//! sends the request, and one copies what is needed out of the result.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::ptr::{self, NonNull};
use std::time::Duration;

use rdkafka::bindings::*;
use rdkafka::consumer::{BaseConsumer, ConsumerContext};
use rdkafka::error::RDKafkaErrorCode;

use super::{Queue, client_ptr, text, to_result};
use crate::runtime::position::TopicIds;

/// The id of the controller as the client last heard it, or -1. It does not wait.
pub fn controller_id<C: ConsumerContext>(consumer: &BaseConsumer<C>) -> i32 {
    // SAFETY: the client is live.
    unsafe { rd_kafka_controllerid(client_ptr(consumer), 0) }
}

/// Calls `send` with the request's options and the queue for its result, waits for the result
/// event, and passes that to `read` unless it is an error.
fn admin_request<C: ConsumerContext, T>(
    consumer: &BaseConsumer<C>,
    kind: rd_kafka_admin_op_t,
    timeout: Duration,
    send: impl FnOnce(*mut rd_kafka_AdminOptions_t, *mut rd_kafka_queue_t),
    read: impl FnOnce(*mut rd_kafka_event_t) -> T,
) -> Result<T, RDKafkaErrorCode> {
    let client = client_ptr(consumer);
    let millis = timeout.as_millis() as i32;
    // SAFETY: the request copies its options, and the answer is read before its event is destroyed.
    unsafe {
        let queue = Queue::from_raw(rd_kafka_queue_new(client));
        let options = rd_kafka_AdminOptions_new(client, kind);
        rd_kafka_AdminOptions_set_request_timeout(options, millis, ptr::null_mut(), 0);
        send(options, queue.as_ptr());
        rd_kafka_AdminOptions_destroy(options);
        let event = NonNull::new(rd_kafka_queue_poll(queue.as_ptr(), millis + 1000));
        let event = event.ok_or(RDKafkaErrorCode::OperationTimedOut)?.as_ptr();
        let answer = match to_result(rd_kafka_event_error(event)) {
            Ok(()) => Ok(read(event)),
            Err(code) => Err(code),
        };
        rd_kafka_event_destroy(event);
        answer
    }
}

/// The ids of those of `topics` that exist, as `broker` knows them. Brokers before Kafka 2.8 have
/// none.
pub fn topic_ids<C: ConsumerContext>(
    consumer: &BaseConsumer<C>,
    broker: i32,
    topics: &[String],
    timeout: Duration,
) -> Result<TopicIds, RDKafkaErrorCode> {
    let names: Vec<_> = topics
        .iter()
        .filter_map(|topic| CString::new(topic.as_str()).ok())
        .collect();
    let mut pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    // SAFETY: the request copies the collection, which copies the names.
    let send = |options: *mut rd_kafka_AdminOptions_t, queue| unsafe {
        rd_kafka_AdminOptions_set_broker(options, broker, ptr::null_mut(), 0);
        let collection =
            rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), pointers.len());
        rd_kafka_DescribeTopics(client_ptr(consumer), collection, options, queue);
        rd_kafka_TopicCollection_destroy(collection);
    };
    // SAFETY: the event owns `count` descriptions.
    let read = |event: *mut rd_kafka_event_t| unsafe {
        let mut count = 0;
        let result = rd_kafka_event_DescribeTopics_result(event);
        let described = rd_kafka_DescribeTopics_result_topics(result, &mut count);
        let mut ids = TopicIds::new();
        for topic in (0..count).map(|index| *described.add(index)) {
            let id = rd_kafka_TopicDescription_topic_id(topic);
            if rd_kafka_TopicDescription_error(topic).is_null()
                && rd_kafka_Uuid_least_significant_bits(id) != 0
            {
                let name = text(rd_kafka_TopicDescription_name(topic));
                ids.insert(name.into(), text(rd_kafka_Uuid_base64str(id)).into_owned());
            }
        }
        ids
    };
    let kind = rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS;
    admin_request(consumer, kind, timeout, send, read)
}

/// The topic's configuration. It is empty if the broker refuses to describe it; only a timeout
/// fails.
pub fn topic_settings<C: ConsumerContext>(
    consumer: &BaseConsumer<C>,
    broker: i32,
    topic: &str,
    timeout: Duration,
) -> Result<HashMap<String, String>, RDKafkaErrorCode> {
    let name = topic_name(topic)?;
    // SAFETY: the request copies the resource, which copies the name.
    let send = |options: *mut rd_kafka_AdminOptions_t, queue| unsafe {
        rd_kafka_AdminOptions_set_broker(options, broker, ptr::null_mut(), 0);
        let kind = rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC;
        let mut resource = rd_kafka_ConfigResource_new(kind, name.as_ptr());
        rd_kafka_DescribeConfigs(client_ptr(consumer), &mut resource, 1, options, queue);
        rd_kafka_ConfigResource_destroy(resource);
    };
    // SAFETY: the event owns the resources and their entries, as many as each call counts.
    let read = |event: *mut rd_kafka_event_t| unsafe {
        let mut count = 0;
        let mut settings = HashMap::new();
        let result = rd_kafka_event_DescribeConfigs_result(event);
        let resources = rd_kafka_DescribeConfigs_result_resources(result, &mut count);
        if count == 0 {
            return settings;
        }
        let entries = rd_kafka_ConfigResource_configs(*resources, &mut count);
        for entry in (0..count).map(|index| *entries.add(index)) {
            let value = rd_kafka_ConfigEntry_value(entry);
            if !value.is_null() {
                let name = text(rd_kafka_ConfigEntry_name(entry));
                settings.insert(name.into_owned(), text(value).into_owned());
            }
        }
        settings
    };
    let kind = rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS;
    match admin_request(consumer, kind, timeout, send, read) {
        Err(code) if code != RDKafkaErrorCode::OperationTimedOut => Ok(HashMap::new()),
        answer => answer,
    }
}

pub struct NewTopic<'a> {
    pub name: &'a str,
    pub partitions: usize,
    /// With none, the cluster's default holds.
    pub segment_bytes: Option<&'a CStr>,
    /// The broker only says whether it would make it.
    pub is_trial: bool,
}

/// Creates a compacted topic with the cluster's default replication factor.
pub fn create_compacted_topic<C: ConsumerContext>(
    consumer: &BaseConsumer<C>,
    topic: &NewTopic,
    timeout: Duration,
) -> Result<(), RDKafkaErrorCode> {
    let name = topic_name(topic.name)?;
    let partitions = partition_count(topic.partitions)? as i32;
    const DEFAULT_REPLICATION: i32 = -1;
    // SAFETY: these arguments are valid, so the new topic is not null. The request copies it.
    let send = |options: *mut rd_kafka_AdminOptions_t, queue| unsafe {
        let mut new = rd_kafka_NewTopic_new(
            name.as_ptr(),
            partitions,
            DEFAULT_REPLICATION,
            ptr::null_mut(),
            0,
        );
        rd_kafka_NewTopic_set_config(new, c"cleanup.policy".as_ptr(), c"compact".as_ptr());
        if let Some(bytes) = topic.segment_bytes {
            rd_kafka_NewTopic_set_config(new, c"segment.bytes".as_ptr(), bytes.as_ptr());
        }
        rd_kafka_AdminOptions_set_validate_only(options, topic.is_trial.into(), ptr::null_mut(), 0);
        rd_kafka_CreateTopics(client_ptr(consumer), &mut new, 1, options, queue);
        rd_kafka_NewTopic_destroy(new);
    };
    // SAFETY: the event owns `count` results.
    let read = |event: *mut rd_kafka_event_t| unsafe {
        let mut count = 0;
        let result = rd_kafka_event_CreateTopics_result(event);
        let topics = rd_kafka_CreateTopics_result_topics(result, &mut count);
        check_topic_results(topics, count)
    };
    let kind = rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_CREATETOPICS;
    admin_request(consumer, kind, timeout, send, read)?
}

/// Raises the number of a topic's partitions to `count`.
pub fn add_partitions<C: ConsumerContext>(
    consumer: &BaseConsumer<C>,
    topic: &str,
    count: usize,
    timeout: Duration,
) -> Result<(), RDKafkaErrorCode> {
    let name = topic_name(topic)?;
    let count = partition_count(count)?;
    // SAFETY: these arguments are valid, so the new partitions are not null. The request copies them.
    let send = |options: *mut rd_kafka_AdminOptions_t, queue| unsafe {
        let mut new = rd_kafka_NewPartitions_new(name.as_ptr(), count, ptr::null_mut(), 0);
        rd_kafka_CreatePartitions(client_ptr(consumer), &mut new, 1, options, queue);
        rd_kafka_NewPartitions_destroy(new);
    };
    // SAFETY: the event owns `count` results.
    let read = |event: *mut rd_kafka_event_t| unsafe {
        let mut count = 0;
        let result = rd_kafka_event_CreatePartitions_result(event);
        let topics = rd_kafka_CreatePartitions_result_topics(result, &mut count);
        check_topic_results(topics, count)
    };
    let kind = rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_CREATEPARTITIONS;
    admin_request(consumer, kind, timeout, send, read)?
}

/// # Safety
/// `results` must point to `count` live results.
unsafe fn check_topic_results(
    results: *mut *const rd_kafka_topic_result_t,
    count: usize,
) -> Result<(), RDKafkaErrorCode> {
    for index in 0..count {
        // SAFETY: the caller vouches for it.
        to_result(unsafe { rd_kafka_topic_result_error(*results.add(index)) })?;
    }
    Ok(())
}

/// Refuses the numbers for which librdkafka would make no request.
fn partition_count(count: usize) -> Result<usize, RDKafkaErrorCode> {
    if !(1..=100_000).contains(&count) {
        return Err(RDKafkaErrorCode::InvalidPartitions);
    }
    Ok(count)
}

pub struct GroupMember {
    pub client_id: String,
    pub host: String,
    /// The topics of the partitions that are assigned to it.
    pub topics: Vec<String>,
}

/// Describes a consumer group. After a timeout the request is still under way, so the caller must
/// drop the client.
pub fn group_members<C: ConsumerContext>(
    consumer: &BaseConsumer<C>,
    group: &str,
    timeout: Duration,
) -> Result<Vec<GroupMember>, RDKafkaErrorCode> {
    let name = CString::new(group).map_err(|_| RDKafkaErrorCode::InvalidGroupId)?;
    // librdkafka aborts the process if it finds the coordinator after the request has timed out. So
    // the request gets the longest timeout there is, and only our wait ends after `timeout`.
    const LONGEST_TIMEOUT_MILLIS: i32 = 3_600_000;
    // SAFETY: the request copies the name.
    let send = |options: *mut rd_kafka_AdminOptions_t, queue| unsafe {
        rd_kafka_AdminOptions_set_request_timeout(
            options,
            LONGEST_TIMEOUT_MILLIS,
            ptr::null_mut(),
            0,
        );
        rd_kafka_DescribeConsumerGroups(
            client_ptr(consumer),
            &mut name.as_ptr(),
            1,
            options,
            queue,
        );
    };
    // SAFETY: the event owns `count` groups, and each of those its members.
    let read = |event: *mut rd_kafka_event_t| unsafe {
        let mut count = 0;
        let mut members = Vec::new();
        let result = rd_kafka_event_DescribeConsumerGroups_result(event);
        let groups = rd_kafka_DescribeConsumerGroups_result_groups(result, &mut count);
        for group in (0..count).map(|index| *groups.add(index)) {
            // With no error the pointer is null, for which `rd_kafka_error_code` returns success.
            let error = rd_kafka_ConsumerGroupDescription_error(group);
            to_result(rd_kafka_error_code(error))?;
            for index in 0..rd_kafka_ConsumerGroupDescription_member_count(group) {
                let member = rd_kafka_ConsumerGroupDescription_member(group, index);
                members.push(read_member(member));
            }
        }
        Ok(members)
    };
    let kind = rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBECONSUMERGROUPS;
    admin_request(consumer, kind, timeout, send, read)?
}

/// # Safety
/// `member` must be live.
unsafe fn read_member(member: *const rd_kafka_MemberDescription_t) -> GroupMember {
    // SAFETY: the member owns its texts and its list of partitions, which holds `cnt` elements.
    unsafe {
        let assigned =
            rd_kafka_MemberAssignment_partitions(rd_kafka_MemberDescription_assignment(member));
        let mut topics = Vec::new();
        if let Some(list) = assigned.as_ref() {
            for index in 0..list.cnt as usize {
                topics.push(text((*list.elems.add(index)).topic).into_owned());
            }
        }
        topics.dedup();
        GroupMember {
            client_id: text(rd_kafka_MemberDescription_client_id(member)).into_owned(),
            host: text(rd_kafka_MemberDescription_host(member)).into_owned(),
            topics,
        }
    }
}

fn topic_name(topic: &str) -> Result<CString, RDKafkaErrorCode> {
    match CString::new(topic) {
        Ok(name) if !name.is_empty() => Ok(name),
        _ => Err(RDKafkaErrorCode::InvalidTopic),
    }
}
