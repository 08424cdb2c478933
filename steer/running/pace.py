"""When to look at a solver's files and processes: about as often as it writes.

A shared file system feels every look, whether or not it finds anything. There are two kinds. A read
asks only after the files that give the rows. A search also lists the folders and the processes.

A script may destroy the output between two looks. So the kernel's notices of writes are heeded too:
at once, unless they come so thick that this would be costly.
"""

import math

# However fast the solver is, a look waits for a share of the run's time so far, up to some seconds.
# Only rows that pass a checkpoint can lead to a stop, so it waits less once those are expected.
_BEFORE_A_CHECKPOINT = 0.05, 1.0
_AT_A_CHECKPOINT = 0.01, 0.25

# Otherwise a look waits for a share of the solver's pause between two rows, or of its silence.
_READ_SHARE = 0.1
_LONGEST_READ = 2.0  # seconds, or one for each file that is read
_EAGER_SEARCH_SHARE = 0.25  # while rows may well come from a new file
_LONGEST_EAGER_SEARCH = 5.0  # seconds, or two for each file
_SEARCH_PAUSES = 2  # between two searches, once the rows come from known files
_SHORTEST_SEARCH, _LONGEST_SEARCH = 2.0, 60.0  # seconds
_FILES_A_SECOND = 1000  # that searches go through, at most

_NOTICE_SECONDS = 0.05  # between two notices that are heeded, on average
_SAVED_SECONDS = 2.0  # of quiet, at most, that allow a burst of notices afterwards
_END_SECONDS = 2.0  # on either side of the solver's expected end
_END_SHARE = 0.02  # of the usual wait between two notices, that is left then


class _Allowance:
    """Lets something be done at once, so long as it is not done too often on average."""

    def __init__(self) -> None:
        self.next = -math.inf  # when it may be done again

    def use(self, now: float, seconds: float) -> None:
        """`seconds` should pass between two times, on average."""
        self.next = max(self.next, now - _SAVED_SECONDS) + seconds


class Pace:
    """Says which look is due. All times are in seconds, by one clock."""

    def __init__(self, now: float) -> None:
        self._began = now
        self._notices, self._noticed_searches = _Allowance(), _Allowance()
        self._has_new_file = False  # by a notice that is yet to be followed up
        self._expected_end = self._stop_asked = math.inf
        self.start_anew(now)

    def start_anew(self, now: float) -> None:
        """Something has changed, so the solver's pace so far says nothing of what comes."""
        self._heard = now  # when the latest rows came
        self._pause: float | None = None  # between two rows; None until there is a row
        self._read = self._searched = -math.inf
        self._reached: tuple[float, float] | None = None  # the latest rows' clock and solver's time
        self._expected = now  # when the rows should pass the next checkpoint

    def note_stop(self, now: float) -> None:
        """The solver has been asked to stop."""
        self.start_anew(now)
        self._stop_asked = now

    def note_notice(self, now: float, has_new_file: bool) -> None:
        self._notices.use(now, self._near_the_end(now, _NOTICE_SECONDS))
        self._has_new_file |= has_new_file

    def until_next_notice(self, now: float) -> float:
        """For how long notices are left to gather."""
        return max(self._notices.next - now, 0.0)

    def take_noticed_search(self, now: float, files: int) -> bool:
        """Says, once, that a new file is to be searched for now. `files` are those found so far."""
        if not self._has_new_file or now < self._noticed_searches.next:
            return False
        seconds = max(_NOTICE_SECONDS, files / _FILES_A_SECOND)
        self._noticed_searches.use(now, self._near_the_end(now, seconds))
        self._has_new_file = False
        return True

    def note_look(self, now: float, searched: bool, rows: int) -> None:
        self._read = now
        if searched:
            self._searched = now
        if not rows:
            return
        if self._pause is None:  # the wait for the first row was the solver's start-up
            self._pause, self._searched = 0.0, -math.inf  # its process is sure to be there now
        else:
            self._pause = (now - self._heard) / rows
        self._heard = now

    def note_progress(self, reached: float, checkpoint: float, end: float) -> None:
        """The latest look's last row, the next checkpoint and the end, in the solver's own time."""
        before, self._reached = self._reached, (self._heard, reached)
        self._expected = self._heard
        if before and self._heard > before[0] and reached > before[1]:
            speed = (reached - before[1]) / (self._heard - before[0])
            self._expected += (checkpoint - reached) / speed
            self._expected_end = self._heard + (end - reached) / speed

    def read_is_due(self, now: float, files: int) -> bool:
        """`files` are those that a read asks after."""
        wait = min(_READ_SHARE * self._quiet(self._read), max(_LONGEST_READ, files))
        return now - self._read >= max(wait, self._shortest(now))

    def search_is_due(self, now: float, files: int, awaits_files: bool) -> bool:
        """`files` are all that the last search found."""
        quiet = self._quiet(self._searched)
        if awaits_files or self._pause is None:
            wait = min(_EAGER_SEARCH_SHARE * quiet, max(_LONGEST_EAGER_SEARCH, 2 * files))
        else:
            wait = max(_SEARCH_PAUSES * quiet, _SHORTEST_SEARCH)
        wait = max(min(wait, _LONGEST_SEARCH), self._shortest(now), files / _FILES_A_SECOND)
        return now - self._searched >= wait

    def _near_the_end(self, now: float, seconds: float) -> float:
        """A wait, which is cut short when the last rows are expected: they give the answer."""
        distance = min(abs(now - self._expected_end), abs(now - self._stop_asked))
        return seconds * _END_SHARE if distance < _END_SECONDS else seconds

    def _quiet(self, looked: float) -> float:
        """The solver's pause, or its silence at that look if that was longer."""
        return max(self._pause or 0.0, looked - self._heard)

    def _shortest(self, now: float) -> float:
        share, seconds = _BEFORE_A_CHECKPOINT if now < self._expected else _AT_A_CHECKPOINT
        return min(share * (now - self._began), seconds)
