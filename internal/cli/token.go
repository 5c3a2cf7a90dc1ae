package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"viewcount/views"
	"viewcount/views/access"
)

type tokenCmd struct {
	Role     string   `required:"" enum:"viewer,analyst,writer,admin" placeholder:"ROLE" help:"viewer, analyst, writer or admin."`
	Sub      string   `placeholder:"ID" help:"Who holds it. A viewer's is its viewerId."`
	Exp      string   `default:"1h" help:"When it ends: a time from now, such as 720h, an RFC 3339 time, or Unix seconds."`
	Services []string `placeholder:"ID" help:"The services that it is confined to."`
	Contents []string `placeholder:"ID" help:"The contents that it is confined to."`
	Episodes []string `placeholder:"ID" help:"The episodes that it is confined to."`
	Groups   []string `placeholder:"ID" help:"The groups of the catalogue, to whose contents it is confined."`
	Tags     []string `placeholder:"NAME=VALUE" help:"The tags of its holder's views, such as access=paid."`
	JWT      jwtFlags `embed:""`
}

func (*tokenCmd) Help() string {
	return `It signs with HS256, and with the first secret of a file. Write a comma in an id as \,

Examples:

	viewcount token --jwt-secret-file jwt.secret --role analyst --sub kim --services webtoon --groups creator:kim --exp 720h
	viewcount token --jwt-secret-file jwt.secret --role viewer --sub reader-17 --tags access=paid`
}

func (c *tokenCmd) Run(con *console) error {
	secrets, err := c.JWT.secrets()
	if err != nil {
		return err
	}
	if len(secrets) == 0 {
		return errors.New("token needs the server's secret: set --jwt-secret, --jwt-secret-file or VIEWCOUNT_JWT_SECRET")
	}
	now := time.Now()
	ends, err := parseExpiry(c.Exp, now)
	// A server reads a whole path as one name, too.
	claims := jwt.MapClaims{cmp.Or(c.JWT.RoleClaim, "role"): c.Role, "exp": ends.Unix(), "sub": c.Sub, "aud": c.JWT.Audience, "iss": c.JWT.Issuer}
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == "" })
	if c.Role == access.Viewer.String() || c.Sub != "" {
		err = errors.Join(err, views.CheckID("--sub", c.Sub))
	}
	tags, tagsErr := claimTags(c.Tags)
	if len(tags) > 0 {
		claims["tags"] = tags
	}
	if err := errors.Join(err, tagsErr, confine(claims, "services", c.Services), confine(claims, "contents", c.Contents), confine(claims, "episodes", c.Episodes), confine(claims, "groups", c.Groups)); err != nil {
		return err
	}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(secrets[0]))
	if err != nil {
		return fmt.Errorf("signing: %w", err)
	}
	if !ends.After(now) {
		_, _ = fmt.Fprintf(con.err, "viewcount: this token expired at %s; for a time from now, give --exp a unit, as in 3600s\n", ends.UTC().Format(time.RFC3339))
	}
	_, err = fmt.Fprintln(con.out, token)
	return err
}

func parseExpiry(text string, now time.Time) (time.Time, error) {
	if seconds, err := strconv.ParseUint(text, 10, 36); err == nil { // which milliseconds do not fit
		return time.Unix(int64(seconds), 0), nil
	}
	if span, err := time.ParseDuration(text); err == nil {
		return now.Add(span), nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return at, fmt.Errorf("--exp is %q; give a time from now, such as 15m or 720h, a time such as 2027-01-31T00:00:00Z, or Unix seconds", text)
	}
	return at, nil
}

// confine refuses a list that is given empty, as an unset shell variable would leave it.
func confine(claims jwt.MapClaims, name string, ids []string) (err error) {
	if ids == nil {
		return nil
	}
	if ids = entries(ids); ids == nil {
		return fmt.Errorf("--%s is empty; name some ids, or leave it out to allow all", name)
	}
	claims[name] = ids
	for _, id := range ids {
		err = errors.Join(err, views.CheckID("an id in --"+name, id))
	}
	return err
}
