"""The judge's margins, prices and odds. Prices and odds are natural logarithms."""

from monitor.domain.times import DAY, HOUR

# Thresholds.
MARGIN = 1.3  # what comes is less like history than history is like itself
HEAVINESS = 0.08  # real tails thin out more slowly than a normal's, so a smaller budget needs more margin
FALL_MARGIN = 1.5  # an inflow falls on holidays and in rain, and nobody need be called out
QUICKEST = 0.4  # standard deviations: no test is trusted to be quieter, row by row
SYSTEMATIC = 0.5  # of the noise floor, which averaging does not reduce
HABIT, HABIT_MARGIN = 3, 1.25  # occasions on which real water did something, before that is its habit
PEAKS = 12  # that a tail is fitted to
SHAPE_TRUST = 100.0  # independent values, at which half of their lopsidedness is believed
BURST_SPAN = 6 * HOUR
CLIP = 5.0  # standard deviations: one wild row cannot pass for a lasting change

# Which direction a change lies in.
METER_PRICE = 1.0  # of a wrong meter, against a leak
RARE_PRICE = 3.0  # of an unexplained change, a device, water that has stopped, or an unusual shape
AT_ONCE_PRICE = 6.0  # of a second cause that begins on the same row
FAVOUR = 3.0  # for what raised the sign, or was believed until now
MISFIT = 0.08  # of a change at each meter: no signature is more exact
LOOSE = 0.5  # of an effect at each meter, where the signature is only learned
UNDERRATED = 3.0  # times its usual variance, that what a cause leaves may have
STANDS_OUT = 2.5  # standard deviations
BORNE_OUT = 2.0  # standard deviations by which other meters must agree that the water has changed
LIKELY = 0.6  # the confidence below which an event is `inconsistent`, and names the rivals

# Its shape in time.
LEAST_ROWS = 4
FITS = 6.0  # a mean squared misfit, in variances, up to which a shape explains the readings
WOBBLE = 0.15  # of a size: less than this is no change

# Its end.
END_ODDS = 5.0  # and the logarithm of its age, as a cause that has lasted has many chances to seem gone
CONFIRMING = 3.0  # the odds that rows which did not raise a cause must give for it
END_ROWS = 3
WANING = 0.7  # of its size, at which a cause is still wholly there
NEW_NORMAL = DAY  # after which a change that nothing contradicts closes
GIVE_UP = 7 * DAY  # after which one that nothing explains does
BRIEF = 3 * HOUR  # for which a customer's draw can pass for a wrong meter
MIRRORED = 9 * HOUR  # in which flows vary enough to tell a transfer from a swap
REZONED = 2 * DAY  # after which a transfer is the normal, as its share is then known by day and by night
REMEMBERED = 365 * DAY  # for which something that the plant does is not said again
FAINT = 1.5  # the score below which noise or a change of operation may be the cause, and nothing is proven
