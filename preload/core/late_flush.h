/* Gets buffered records onto the disk even if the job never makes another call, as when it hangs.
 */
#pragma once

/* Call inside the recorder. They are written within half a second, by a thread that ends when
 * there is nothing more to write. */
void late_flush_request(void);

void late_flush_reset_after_fork(void);
