(SELECT count(*) FROM busway.behind WHERE bus = $1)
+ (SELECT count(*) FROM busway.arrivals WHERE bus = $1)
