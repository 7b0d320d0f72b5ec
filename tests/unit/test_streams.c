#include "suites.h"
#include "track/cuda/streams.h"

enum {
    MAIN = 0x1000,
    SIDE = 0x2000,
    OTHER = 0x3000,
};

static const char event;

START_TEST(the_null_stream_depends_on_the_flavour)
{
    ck_assert_uint_eq(streams_identify(NULL, false), streams_identify((void *)1, true));
    ck_assert_uint_eq(streams_identify(NULL, true), streams_identify((void *)2, false));
    ck_assert_uint_ne(streams_identify(NULL, true), streams_identify(NULL, false));
}

START_TEST(a_sync_follows_only_the_last_copy_on_its_stream)
{
    streams_queued(MAIN, true);
    ck_assert(streams_sync_follows_copy(MAIN));
    ck_assert(!streams_sync_follows_copy(MAIN));
    streams_queued(MAIN, true);
    ck_assert(!streams_sync_follows_copy(SIDE));
    streams_queued(MAIN, true);
    streams_queued(MAIN, false);
    ck_assert(!streams_sync_follows_copy(MAIN));
}

START_TEST(an_event_overlaps_its_copy_once_more_work_is_queued)
{
    streams_queued(MAIN, true);
    streams_event_recorded(&event, MAIN, 0);
    ck_assert(!streams_event_overlaps_copy(&event));
    streams_queued(MAIN, false);
    ck_assert(streams_event_overlaps_copy(&event));
    streams_event_recorded(&event, MAIN, 0);
    streams_queued(MAIN, false);
    ck_assert(!streams_event_overlaps_copy(&event));
}

START_TEST(an_events_successor_has_its_stream_and_its_call_site)
{
    const void *first = (void *)0x10, *later = (void *)0x20;
    const uint64_t site = 1;
    streams_event_recorded(first, SIDE, site);
    streams_event_recorded(later, MAIN, site);
    streams_event_recorded(later, SIDE, site + 1);
    ck_assert(!streams_event_has_successor(first));
    streams_event_recorded(later, SIDE, site);
    ck_assert(streams_event_has_successor(first) && !streams_event_has_successor(later));
    ck_assert_uint_eq(streams_of_event(first), SIDE);
}

START_TEST(a_capture_spreads_through_events_and_ends_everywhere)
{
    streams_begin_capture(MAIN);
    streams_event_recorded(&event, MAIN, 0);
    streams_event_awaited(&event, SIDE);
    ck_assert(streams_is_capturing(MAIN) && streams_is_capturing(SIDE));
    ck_assert(!streams_is_capturing(OTHER));
    streams_begin_capture(OTHER);
    streams_end_capture(MAIN);
    streams_event_awaited(&event, SIDE);
    ck_assert(!streams_is_capturing(MAIN) && !streams_is_capturing(SIDE));
    ck_assert(streams_is_capturing(OTHER));
}

SUITE(streams, the_null_stream_depends_on_the_flavour,
      a_sync_follows_only_the_last_copy_on_its_stream,
      an_event_overlaps_its_copy_once_more_work_is_queued,
      an_events_successor_has_its_stream_and_its_call_site,
      a_capture_spreads_through_events_and_ends_everywhere)
