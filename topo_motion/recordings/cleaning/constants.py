"""The constants that several stages of cleaning share. None is a length."""

NEARBY_SECONDS = 60.0  # seconds; what is usual is judged over this: three of the longest bursts
NEARBY_FIXES = 64  # fixes; and over at least so many, for a steady median at low rates
QUICKEST = 0.1  # seconds; vehicles have no motion that is quicker
INSTANT = 0.25  # seconds; no vehicle stops from full speed in less, and a shorter halt is no stop
RUN_UP = 4.0  # seconds; braking or pulling away shows within so much driving
SLOW = 0.5  # share of the speed nearby; above it the vehicle is under way
SAME_PLACE = 1.0  # seconds of the driving nearby; positions this close may be one standing place
LONG_WAIT = 2.5  # usual waits; one lost fix is bridged, and two are not
SHORTEST_GAP = 0.5  # seconds; no vehicle strays from a smooth curve in less
HOLE = 3.0  # long waits; the hole that dropped fixes leave is bridged up to this length
SPARSE = 4.0  # seconds; whole turns fit between such fixes, and would be taken for noise
FEWEST_FIXES = 5  # fixes; the least in which a cubic leaves one over to be checked
NEIGHBOURS = 7  # steps; they give the usual motion even if three are faulty
NOISE_MULTIPLE = 6.0  # medians of the noise; Gaussian noise never gets so far
LEAST_THROW = 0.25  # steps; a fix that is off by less is left to the smoother
MANY_JUMPS = 10  # jumps; so many alike in a row are no chance
HABITUAL_WAIT = 8.0  # seconds; a localiser that corrects itself or flickers does so more often
