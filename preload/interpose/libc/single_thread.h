/* Gets the writer's thread out of the way wherever a job could tell that it is there. */
#pragma once

/* Call on the main thread, at the start. */
void single_thread_watch_main(void);

void single_thread_before_fork(void);
void single_thread_reset_after_fork(void);
